#include "jinja/value.hpp"

#include <algorithm>

namespace jinja {
namespace {

bool are_comparable(const List& left, const List& right) {
  if (left.kind != right.kind) return false;
  if (left.kind == List::Kind::kView || left.kind == List::Kind::kGenerator) {
    fail("comparing views or generators is not implemented");
  }
  return true;
}

bool have_equal_items(const Dict& left, const Dict& right) {
  return left.items.size() == right.items.size() &&
         std::ranges::all_of(left.items, [&](const auto& item) {
           const Value* other = right.find(item.first);
           return other != nullptr && equals(item.second, *other);
         });
}

}  // namespace

const Value* Dict::find(const Value& key) const {
  if (!key.can_be_key()) fail("{} cannot be a key", key.description());
  const auto found =
      std::ranges::find_if(items, [&](const auto& item) { return equals(item.first, key); });
  return found == items.end() ? nullptr : &found->second;
}

void Dict::set(Value key, Value value) {
  if (const Value* found = find(key)) {
    *const_cast<Value*>(found) = std::move(value);
  } else {
    items.emplace_back(std::move(key), std::move(value));
  }
}

Value::Value(Text text, bool is_safe)
    : data_(std::make_shared<const String>(String{std::move(text), is_safe})) {
  spend(2, kStepCost);
}

Value::Value(Values items, List::Kind kind) {
  spend(items.size() + 1, kStepCost);
  for (const Value& item : items) depth_ = std::max(depth_, checked_depth(item.depth_ + 1));
  data_ = std::make_shared<const List>(List{kind, std::move(items)});
}

Value::Value(Dict dict) {
  spend(dict.items.size() + 1, kStepCost);
  for (const auto& [key, value] : dict.items) {
    depth_ = checked_depth(std::max({depth_, key.depth_ + 1, value.depth_ + 1}));
  }
  data_ = std::make_shared<const Dict>(std::move(dict));
}

Value Value::function(Function call, const Value& captured) {
  spend(2, kStepCost);
  Value made;
  made.data_ = std::make_shared<const Function>(std::move(call));
  made.depth_ = checked_depth(captured.depth_ + 1);
  return made;
}

Value Value::from_json(const Json& json, const Origins& origins, Origin origin) {
  if (const auto own = origins.find(&json); own != origins.end()) origin = own->second;
  if (json.is_string()) return text_of(json.get_ref<const std::string&>(), origin);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) {
    fail("the integer {} is too large", json.dump());
  }
  if (json.is_number()) return json.get<int64_t>();
  if (json.is_array()) {
    Values items;
    for (const Json& item : json) items.push_back(from_json(item, origins, origin));
    return items;
  }
  if (!json.is_object()) return None{};
  Dict dict;
  for (const auto& [key, item] : json.items()) {
    dict.items.emplace_back(text_of(key, origin), from_json(item, origins, origin));
  }
  return dict;
}

bool Value::is_true() const {
  if (is_number()) return number() != 0;
  if (const auto* list = as<List>()) {
    return list->kind == List::Kind::kGenerator || !list->items.empty();
  }
  if (const auto* dict = as<Dict>()) return !dict->items.empty();
  return is<String>() ? !bytes().empty() : !is_absent(*this);
}

int64_t Value::integer() const {
  if (!is_integer()) fail("{} is not an integer", description());
  return is<bool>() ? static_cast<int64_t>(*as<bool>()) : *as<int64_t>();
}

double Value::number() const {
  if (!is_number()) fail("{} is not a number", description());
  return is<double>() ? *as<double>() : static_cast<double>(integer());
}

const Text& Value::text() const {
  if (!is<String>()) fail("{} is not a string", description());
  return as<String>()->text;
}

std::string Value::description() const {
  if (const auto* missing = as<Undefined>(); missing != nullptr && missing->name) {
    return fmt::format("the undefined '{}'", missing->name->bytes.substr(0, 80));
  }
  constexpr std::array kByIndex{
      "an undefined value", "none",     "a boolean", "an integer", "a float",
      "a namespace",        "a string", "a list",    "a dict",     "a function"};
  return kByIndex.at(data_.index());
}

bool equals(const Value& left, const Value& right) {
  spend(kStepCost / 8);
  if (left.is<String>() && right.is<String>()) {
    if (left.bytes().size() == right.bytes().size()) spend(left.bytes().size());
    return left.bytes() == right.bytes();
  }
  if (left.is_integer() && right.is_integer()) return left.integer() == right.integer();
  if (left.is_number() && right.is_number()) return left.number() == right.number();
  if (left.is<List>() && right.is<List>()) {
    return are_comparable(*left.as<List>(), *right.as<List>()) &&
           std::ranges::equal(left.as<List>()->items, right.as<List>()->items, equals);
  }
  if (left.is<Dict>() && right.is<Dict>()) {
    return have_equal_items(*left.as<Dict>(), *right.as<Dict>());
  }
  if (left.is<Namespace>() && right.is<Namespace>()) {
    return left.as<Namespace>()->attributes == right.as<Namespace>()->attributes;
  }
  if (left.is<Function>() && right.is<Function>()) fail("comparing functions is not implemented");
  return (left.is<None>() && right.is<None>()) || (left.is<Undefined>() && right.is<Undefined>());
}

bool is_less(const Value& left, const Value& right) {
  spend(kStepCost);
  if (left.is_integer() && right.is_integer()) return left.integer() < right.integer();
  if (left.is_number() && right.is_number()) return left.number() < right.number();
  if (left.is<String>() && right.is<String>()) {
    spend(std::min(left.bytes().size(), right.bytes().size()));
    return left.bytes() < right.bytes();
  }
  const auto* first = left.as<List>();
  const auto* second = right.as<List>();
  if (first == nullptr || second == nullptr || !are_comparable(*first, *second) ||
      first->kind == List::Kind::kRange) {
    fail("{} and {} have no order", left.description(), right.description());
  }
  const auto [one, other] = std::ranges::mismatch(first->items, second->items, equals);
  if (other == second->items.end()) return false;
  return one == first->items.end() || is_less(*one, *other);
}

Values items_of(const Value& value) {
  Values items;
  if (const auto* list = value.as<List>()) {
    items.assign(list->items.begin() + static_cast<ptrdiff_t>(list->consumed), list->items.end());
    if (list->kind == List::Kind::kGenerator) list->consumed = list->items.size();
  } else if (const auto* dict = value.as<Dict>()) {
    for (const auto& [key, item] : dict->items) items.push_back(key);
  } else if (value.is<String>()) {
    for (const Character& each : characters_of(value.bytes())) {
      items.emplace_back(substring(value.text(), each.begin, each.end));
    }
  } else if (!value.is<Undefined>()) {
    fail("{} cannot be looped over", value.description());
  }
  spend(items.size(), kStepCost);
  return items;
}

int64_t length_of(const Value& value) {
  if (value.is<String>()) return std::ssize(characters_of(value.bytes()));
  if (const auto* dict = value.as<Dict>()) return std::ssize(dict->items);
  if (const auto* list = value.as<List>()) {
    if (list->kind == List::Kind::kGenerator) fail("a generator has no length");
    return std::ssize(list->items);
  }
  if (!value.is<Undefined>()) fail("{} has no length", value.description());
  return 0;
}

void Arguments::require_defined() const {
  const auto check = [](const Value& value) {
    if (value.is<Undefined>()) fail("{} cannot be an argument", value.description());
  };
  for (const Value& value : positional) check(value);
  for (const auto& [name, value] : keywords) check(value);
}

Values Arguments::bind(std::span<const std::string_view> parameters) const {
  if (positional.size() > parameters.size()) {
    fail("a call has {} arguments, and at most {} are taken", positional.size(), parameters.size());
  }
  spend(parameters.size() * (keywords.size() + 1), kStepCost);
  Values bound = positional;
  bound.resize(parameters.size());
  for (const auto& [name, value] : keywords) {
    const size_t index = std::ranges::find(parameters, name) - parameters.begin();
    if (index < positional.size() || index == parameters.size()) {
      fail("a call has the unexpected argument '{}'", name);
    }
    bound[index] = value;
  }
  return bound;
}

}  // namespace jinja
