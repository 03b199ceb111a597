// The methods of Python's strings, dicts and lists.
#include <algorithm>
#include <map>
#include <set>

#include "jinja/builtins.hpp"

namespace jinja {
namespace {

using Method = Value (*)(const Value& self, const Arguments& arguments);

// A type's methods. Those that are not implemented are null: they must still hide a dict's items of
// the same name, and fail when they are called.
using Methods = std::map<std::string_view, Method>;

Methods with_unimplemented(Methods methods, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) methods[name] = nullptr;
  return methods;
}

std::optional<std::string_view> optional_bytes(const Value& value) {
  return is_absent(value) ? std::nullopt : std::optional<std::string_view>(value.bytes());
}

int64_t count_or_all(const Value& count) { return count.is<Undefined>() ? -1 : count.integer(); }

template <Side kSide>
Value strip_method(const Value& self, const Arguments& arguments) {
  return strip(self.text(), kSide, optional_bytes(arguments.bind({"chars"})[0]));
}

template <Text (*kChange)(const Text&)>
Value case_method(const Value& self, const Arguments& arguments) {
  arguments.bind({});
  return kChange(self.text());
}

Text title(const Text& text) { return capitalize_words(text, is_cased); }

template <Side kSide>
Value has_affix(const Value& self, const Arguments& arguments) {
  const Value given = arguments.bind({"affix"})[0];
  const bool is_tuple = given.is<List>() && given.as<List>()->kind == List::Kind::kTuple;
  return std::ranges::any_of(is_tuple ? items_of(given) : Values{given}, [&](const Value& affix) {
    spend(affix.bytes().size());
    return kSide == Side::kLeft ? self.bytes().starts_with(affix.bytes())
                                : self.bytes().ends_with(affix.bytes());
  });
}

Value split_method(const Value& self, const Arguments& arguments) {
  const Values given = arguments.bind({"sep", "maxsplit"});
  Values parts;
  for (Text& part : split(self.text(), optional_bytes(given[0]), count_or_all(given[1]))) {
    parts.emplace_back(std::move(part));
  }
  return parts;
}

Value replace_method(const Value& self, const Arguments& arguments) {
  const Values given = arguments.bind({"old", "new", "count"});
  return replace(self.text(), given[0].bytes(), given[1].text(), count_or_all(given[2]));
}

Value join_method(const Value& self, const Arguments& arguments) {
  Text joined;
  for (bool is_first = true; const Value& item : items_of(arguments.bind({"items"})[0])) {
    if (!std::exchange(is_first, false)) append(joined, self.text());
    append(joined, item.text());
  }
  return joined;
}

Value find_in_string(const Value& self, const Arguments& arguments) {
  const size_t at = find(self.bytes(), arguments.bind({"sub"})[0].bytes());
  return at == std::string::npos ? int64_t{-1} : length_of(substring(self.text(), 0, at));
}

Value count_in_string(const Value& self, const Arguments& arguments) {
  return int64_t{std::ssize(split(self.text(), arguments.bind({"sub"})[0].bytes())) - 1};
}

const Methods& string_methods() {
  static const Methods methods = with_unimplemented(
      {{"capitalize", case_method<capitalize>},
       {"count", count_in_string},
       {"endswith", has_affix<Side::kRight>},
       {"find", find_in_string},
       {"join", join_method},
       {"lower", case_method<lower>},
       {"lstrip", strip_method<Side::kLeft>},
       {"replace", replace_method},
       {"rstrip", strip_method<Side::kRight>},
       {"split", split_method},
       {"startswith", has_affix<Side::kLeft>},
       {"strip", strip_method<Side::kBoth>},
       {"title", case_method<title>},
       {"upper", case_method<upper>}},
      {"casefold",   "center",       "encode",       "expandtabs", "format",    "format_map",
       "index",      "isalnum",      "isalpha",      "isascii",    "isdecimal", "isdigit",
       "islower",    "isnumeric",    "isspace",      "istitle",    "isupper",   "ljust",
       "partition",  "removeprefix", "removesuffix", "rfind",      "rindex",    "rjust",
       "rpartition", "rsplit",       "splitlines",   "swapcase",   "translate", "zfill"});
  return methods;
}

Value get_method(const Value& self, const Arguments& arguments) {
  const Values given = arguments.bind({"key", "default"});
  if (const Value* found = self.as<Dict>()->find(given[0])) return *found;
  return arguments.positional.size() > 1 ? given[1] : None{};
}

Value items_method(const Value& self, const Arguments& arguments) {
  arguments.bind({});
  return {pairs_of(*self.as<Dict>()), List::Kind::kView};
}

template <Value std::pair<Value, Value>::* kPart>
Value view_method(const Value& self, const Arguments& arguments) {
  arguments.bind({});
  Values parts;
  for (const auto& item : self.as<Dict>()->items) parts.push_back(item.*kPart);
  return {std::move(parts), List::Kind::kView};
}

const Methods& dict_methods() {
  static const Methods methods =
      with_unimplemented({{"get", get_method},
                          {"items", items_method},
                          {"keys", view_method<&std::pair<Value, Value>::first>},
                          {"values", view_method<&std::pair<Value, Value>::second>}},
                         {"copy", "fromkeys"});
  return methods;
}

const Methods& list_methods() {
  static const Methods methods = with_unimplemented({}, {"copy", "count", "index"});
  return methods;
}

// Jinja's sandbox makes these undefined.
bool changes_dict(std::string_view name) {
  static const std::set<std::string_view> names{"clear", "pop", "popitem", "setdefault", "update"};
  return names.contains(name);
}

}  // namespace

Values pairs_of(const Dict& dict) {
  Values pairs;
  for (const auto& [key, value] : dict.items) {
    pairs.emplace_back(Values{key, value}, List::Kind::kTuple);
  }
  return pairs;
}

std::optional<Value> find_method(const Value& owner, std::string_view name) {
  const Methods* methods = nullptr;
  if (owner.is<String>()) methods = &string_methods();
  if (owner.is<List>()) methods = &list_methods();
  if (owner.is<Dict>()) methods = &dict_methods();
  if (owner.is<Dict>() && changes_dict(name)) return undefined(name);
  if (methods == nullptr || !methods->contains(name)) return std::nullopt;
  const auto* entry = &*methods->find(name);
  const auto call = [owner, entry](const Arguments& arguments) {
    if (entry->second == nullptr) fail("the method '{}' is not implemented", entry->first);
    if (owner.is<String>() && owner.as<String>()->is_safe) {
      fail("the method '{}' is not implemented after the filter 'safe'", entry->first);
    }
    if (owner.is<String>() && entry->first != "join") arguments.require_defined();
    return entry->second(owner, arguments);
  };
  return Value::function(call, owner);
}

}  // namespace jinja
