#include "jinja/operators.hpp"

#include <algorithm>
#include <cmath>

#include "jinja/builtins.hpp"
#include "jinja/printing.hpp"

namespace jinja {
namespace {

bool is_sequence(const List* list) {
  return list != nullptr && (list->kind == List::Kind::kList || list->kind == List::Kind::kTuple);
}

bool has_indexes(const List* list) {
  return is_sequence(list) || (list != nullptr && list->kind == List::Kind::kRange);
}

int64_t integer_arithmetic(std::string_view symbol, int64_t left, int64_t right) {
  __extension__ using Wide = __int128;
  const auto narrowed = [](Wide wide) {
    if (wide < INT64_MIN || wide > INT64_MAX) fail("integers beyond 64 bits are not implemented");
    return static_cast<int64_t>(wide);
  };
  const Wide wide = left;
  if (symbol == "+") return narrowed(wide + right);
  if (symbol == "-") return narrowed(wide - right);
  if (symbol == "*") return narrowed(wide * right);
  if (symbol == "**") {
    spend(right);
    int64_t power = 1;
    for (int64_t i = 0; i < right; ++i) power = narrowed(wide * power);
    return power;
  }
  // Python rounds a quotient down, not towards zero.
  const Wide quotient = wide / right - (wide % right != 0 && (left < 0) != (right < 0) ? 1 : 0);
  return narrowed(symbol == "//" ? quotient : wide - quotient * right);
}

Value number_arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  const double first = left.number();
  const double second = right.number();
  if (second == 0 && (symbol == "/" || symbol == "//" || symbol == "%")) fail("division by zero");
  if (symbol == "/") return first / second;
  if (left.is_integer() && right.is_integer() && (symbol != "**" || second >= 0)) {
    return integer_arithmetic(symbol, left.integer(), right.integer());
  }
  if (symbol == "+") return first + second;
  if (symbol == "-") return first - second;
  if (symbol == "*") return first * second;
  fail("'{}' on floats is not implemented", symbol);
}

Value concatenated(const String& left, const String& right) {
  Text text;
  const bool is_safe = left.is_safe || right.is_safe;
  for (const String* side : {&left, &right}) {
    is_safe && !side->is_safe ? append(text, escape_html(side->text)) : append(text, side->text);
  }
  return {std::move(text), is_safe};
}

Value repeated(const Value& value, int64_t count) {
  count = std::max<int64_t>(count, 0);
  spend(count, kStepCost / 8);
  if (const auto* string = value.as<String>()) {
    Text text;
    while (count-- > 0) append(text, string->text);
    return {std::move(text), string->is_safe};
  }
  Values items;
  while (count-- > 0) std::ranges::move(items_of(value), std::back_inserter(items));
  return {std::move(items), value.as<List>()->kind};
}

bool contains(const Value& whole, const Value& part) {
  if (whole.is<String>()) return find(whole.bytes(), part.bytes()) != std::string::npos;
  if (const auto* dict = whole.as<Dict>()) return dict->find(part) != nullptr;
  return std::ranges::any_of(items_of(whole),
                             [&](const Value& item) { return equals(item, part); });
}

std::optional<Value> find_item(const Value& owner, const Value& key) {
  if (owner.is<Undefined>()) fail("{} has no attributes or items", owner.description());
  const Dict* dict = owner.is<Namespace>() ? owner.as<Namespace>()->attributes : owner.as<Dict>();
  if (dict != nullptr) {
    const Value* found = key.can_be_key() ? dict->find(key) : nullptr;
    return found != nullptr ? std::optional(*found) : std::nullopt;
  }
  if (!key.is_integer() || !(owner.is<String>() || has_indexes(owner.as<List>()))) return {};
  const int64_t length = length_of(owner);
  const int64_t index = key.integer() + (key.integer() < 0 ? length : 0);
  if (index < 0 || index >= length) return {};
  return owner.is<List>() ? owner.as<List>()->items[index]
                          : slice_of(owner, index, index + 1, None{});
}

Value missing(const Value& key) { return key.is<String>() ? undefined(key.bytes()) : Value(); }

// The indexes that a slice takes from a sequence of this length.
std::vector<int64_t> indexes_of(int64_t length, const Value& start, const Value& stop,
                                const Value& step) {
  const int64_t stride = step.is<None>() ? 1 : std::clamp(step.integer(), -length - 1, length + 1);
  if (stride == 0) fail("a slice has a step of zero");
  const int64_t lowest = stride > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool is_upper) {
    if (given.is<None>()) return is_upper ? lowest + length : lowest;
    const int64_t index = given.integer();
    return std::clamp(index < 0 ? index + length : index, lowest, lowest + length);
  };
  std::vector<int64_t> indexes;
  const int64_t end = bound(stop, stride > 0);
  for (int64_t at = bound(start, stride < 0); stride > 0 ? at < end : at > end; at += stride) {
    indexes.push_back(at);
  }
  return indexes;
}

}  // namespace

Value arithmetic(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "~") {
    Text text = to_text(left);
    append(text, to_text(right));
    return text;
  }
  if (left.is_number() && right.is_number()) return number_arithmetic(symbol, left, right);
  const auto* list = left.as<List>();
  if (symbol == "+" && left.is<String>() && right.is<String>()) {
    return concatenated(*left.as<String>(), *right.as<String>());
  }
  if (symbol == "+" && is_sequence(list) && right.is<List>() &&
      right.as<List>()->kind == list->kind) {
    Values items = list->items;
    std::ranges::move(items_of(right), std::back_inserter(items));
    return {std::move(items), list->kind};
  }
  if (symbol == "*" && right.is_integer() && (left.is<String>() || is_sequence(list))) {
    return repeated(left, right.integer());
  }
  if (symbol == "*" && left.is_integer() && (right.is<String>() || is_sequence(right.as<List>()))) {
    return repeated(right, left.integer());
  }
  if (symbol == "%" && left.is<String>()) fail("formatting with '%' is not implemented");
  fail("'{}' does not take {} and {}", symbol, left.description(), right.description());
}

bool compare(std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==") return equals(left, right);
  if (symbol == "!=") return !equals(left, right);
  if (symbol == "in") return contains(right, left);
  if (symbol == "not in") return !contains(right, left);
  const Value& low = symbol[0] == '<' ? left : right;
  const Value& high = symbol[0] == '<' ? right : left;
  return is_less(low, high) || (symbol.ends_with('=') && equals(left, right));
}

Value attribute_of(const Value& owner, const Value& name) {
  std::optional<Value> found = find_method(owner, name.bytes());
  if (!found) found = find_item(owner, name);
  return found ? *std::move(found) : missing(name);
}

Value item_of(const Value& owner, const Value& key) {
  std::optional<Value> found = find_item(owner, key);
  if (!found && key.is<String>()) found = find_method(owner, key.bytes());
  return found ? *std::move(found) : missing(key);
}

Value slice_of(const Value& owner, const Value& start, const Value& stop, const Value& step) {
  if (const auto* string = owner.as<String>()) {
    const std::vector<Character> all = characters_of(owner.bytes());
    Text text;
    for (const int64_t index : indexes_of(std::ssize(all), start, stop, step)) {
      const auto [code, begin, end] = all[index];
      append(text, std::string_view(owner.bytes()).substr(begin, end - begin),
             string->text.origins[begin]);
    }
    return {std::move(text), string->is_safe};
  }
  const auto* list = owner.as<List>();
  if (!has_indexes(list)) fail("{} cannot be sliced", owner.description());
  Values items;
  for (const int64_t index : indexes_of(std::ssize(list->items), start, stop, step)) {
    items.push_back(list->items[index]);
  }
  return {std::move(items), list->kind};
}

}  // namespace jinja
