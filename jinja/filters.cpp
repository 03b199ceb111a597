#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "jinja/builtins.hpp"
#include "jinja/operators.hpp"
#include "jinja/printing.hpp"

namespace jinja {
namespace {

using Filter = Value (*)(const Value& value, const Arguments& arguments);

bool is_safe(const Value& value) { return value.is<String>() && value.as<String>()->is_safe; }

Value generator(Values items) { return {std::move(items), List::Kind::kGenerator}; }

// The filters that take an attribute follow a path such as "function.name", or none.
Value follow(Value item, const Value& path) {
  if (is_absent(path)) return item;
  if (!path.is<String>()) return item_of(item, path);
  for (const Text& part : split(path.text(), ".")) {
    int64_t index = 0;
    const char* end = part.bytes.data() + part.bytes.size();
    const bool is_index =
        std::from_chars(part.bytes.data(), end, index) == std::from_chars_result{end, {}};
    item = item_of(item, is_index && index >= 0 ? Value(index) : Value(part));
  }
  return item;
}

Value sort_key(const Value& item, const Value& path, const Value& case_sensitive) {
  Value key = follow(item, path);
  return key.is<String>() && !case_sensitive.is_true() ? lower(key.text()) : key;
}

Values sorted(const Values& items, const Value& path, const Value& case_sensitive, bool reverse) {
  std::vector<std::pair<Value, Value>> keyed;
  for (const Value& item : items) keyed.emplace_back(sort_key(item, path, case_sensitive), item);
  std::ranges::stable_sort(keyed, [&](const auto& left, const auto& right) {
    const auto& [low, high] =
        reverse ? std::tie(right.first, left.first) : std::tie(left.first, right.first);
    // As in Jinja, equal keys need no order.
    return !equals(low, high) && is_less(low, high);
  });
  Values result;
  for (auto& [key, item] : keyed) result.push_back(std::move(item));
  return result;
}

// For a filter without parameters.
template <auto kFunction>
Value plain(const Value& value, const Arguments& arguments) {
  arguments.bind({});
  return kFunction(value);
}

template <Text (*kChange)(const Text&)>
Value changed_text(const Value& value) {
  return {kChange(to_text(value)), is_safe(value)};
}

Text unchanged(const Text& text) { return text; }

Value title(const Value& value) {
  return capitalize_words(to_text(value), [](int32_t code) {
    return !is_space(code) && std::u32string_view(U"-({[<").find(code) == std::string::npos;
  });
}

Value mark_safe(const Value& value) { return {to_text(value), true}; }

Value escape(const Value& value) {
  return is_safe(value) ? value : Value(escape_html(to_text(value)), true);
}

Value first(const Value& value) {
  const Values items = items_of(value);
  return items.empty() ? Value() : items.front();
}

Value last(const Value& value) { return length_of(value) == 0 ? Value() : items_of(value).back(); }

Value reverse(const Value& value) {
  if (value.is<String>()) return slice_of(value, None{}, None{}, int64_t{-1});
  Values items = items_of(value);
  std::ranges::reverse(items);
  const bool is_generator = value.is<List>() && value.as<List>()->kind == List::Kind::kGenerator;
  return {std::move(items), is_generator ? List::Kind::kList : List::Kind::kGenerator};
}

Value items(const Value& value) {
  if (value.is<Undefined>()) return generator({});
  if (!value.is<Dict>()) fail("{} has no items", value.description());
  return generator(pairs_of(*value.as<Dict>()));
}

Value absolute(const Value& value) {
  return arithmetic("*", value, int64_t{std::signbit(value.number()) ? -1 : 1});
}

std::optional<double> to_number(const Value& value) {
  if (value.is_number() || value.is<Undefined>()) return value.number();
  if (!value.is<String>()) return std::nullopt;
  const std::string text = strip(value.text(), Side::kBoth).bytes;
  const char* end = text.data() + text.size();
  double number = 0;
  const auto read = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
  if (read != std::from_chars_result{end, {}}) return std::nullopt;
  if (!std::isfinite(number)) fail("infinity and NaN are not implemented");
  return number;
}

Value to_float(const Value& value, const Arguments& arguments) {
  const Value fallback = arguments.bind({"default"})[0];
  const std::optional<double> number = to_number(value);
  return number || fallback.is<Undefined>() ? number.value_or(0) : fallback;
}

Value to_integer(const Value& value, const Arguments& arguments) {
  Value fallback = arguments.bind({"default"})[0];
  if (value.is_integer()) return value.integer();
  const std::optional<double> number = to_number(value);
  if (!number && !fallback.is<Undefined>()) return fallback;
  if (!(std::abs(number.value_or(0)) < 0x1p53)) fail("'int' is not implemented beyond 53 bits");
  return static_cast<int64_t>(number.value_or(0));
}

Value with_default(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"default_value", "boolean"});
  if (!value.is<Undefined>() && (value.is_true() || !given[1].is_true())) return value;
  return arguments.positional.empty() && given[0].is<Undefined>() ? Value(Text()) : given[0];
}

Value trim(const Value& value, const Arguments& arguments) {
  arguments.require_defined();
  const Value characters = arguments.bind({"chars"})[0];
  const Text text = to_text(value);
  return {is_absent(characters) ? strip(text, Side::kBoth)
                                : strip(text, Side::kBoth, characters.bytes()),
          is_safe(value)};
}

Value replace_filter(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"old", "new", "count"});
  return replace(to_text(value), to_text(given[0]).bytes, to_text(given[1]),
                 is_absent(given[2]) ? -1 : given[2].integer());
}

Value join(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"d", "attribute"});
  Text joined;
  for (bool is_first = true; const Value& item : items_of(value)) {
    if (!std::exchange(is_first, false)) append(joined, to_text(given[0]));
    append(joined, to_text(follow(item, given[1])));
  }
  return joined;
}

// A number of spaces, or the string itself.
Text indentation(const Value& width) {
  return to_text(width.is<String>() ? width : arithmetic("*", text_of(" "), width.integer()));
}

Value indent(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"width", "first", "blank"});
  const Text margin = indentation(given[0].is<Undefined>() ? int64_t{4} : given[0]);
  // The breaks at which Python's splitlines cuts.
  Text text = value.text();
  for (const char* other :
       {"\r\n", "\r", "\v", "\f", "\x1c", "\x1d", "\x1e", "\u0085", "\u2028", "\u2029"}) {
    text = replace(text, other, text_of("\n"));
  }
  Text indented = given[1].is_true() ? margin : Text();
  for (bool is_first = true; const Text& line : split(text, "\n")) {
    if (!std::exchange(is_first, false)) {
      append(indented, "\n");
      if (given[2].is_true() || !line.bytes.empty()) append(indented, margin);
    }
    append(indented, line);
  }
  return {std::move(indented), is_safe(value)};
}

// The filter that transformers puts in the place of Jinja's own, which escapes HTML.
Value tojson(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"ensure_ascii", "indent", "separators", "sort_keys"});
  JsonStyle style{.ensure_ascii = given[0].is_true(), .sort_keys = given[3].is_true()};
  if (!is_absent(given[1])) {
    style.indent = indentation(given[1]).bytes;
    style.item_separator = ",";
  }
  if (!is_absent(given[2])) {
    const Values separators = items_of(given[2]);
    if (separators.size() != 2) fail("'tojson' takes two separators");
    style.item_separator = separators[0].bytes();
    style.key_separator = separators[1].bytes();
  }
  return to_json(value, style);
}

Value sort(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"reverse", "case_sensitive", "attribute"});
  if (given[2].is<String>() && find(given[2].bytes(), ",") != std::string::npos) {
    fail("sorting by several attributes is not implemented");
  }
  return sorted(items_of(value), given[2], given[1], given[0].is_true());
}

Value dictsort(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"case_sensitive", "by", "reverse"});
  if (!value.is<Dict>()) fail("{} has no items", value.description());
  const int64_t by = equals(given[1], text_of("value")) ? 1 : 0;
  return sorted(pairs_of(*value.as<Dict>()), by, given[0], given[2].is_true());
}

template <bool kIsMax>
Value extreme(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"case_sensitive", "attribute"});
  return first(sorted(items_of(value), given[1], given[0], kIsMax));
}

Value unique(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"case_sensitive", "attribute"});
  Dict seen;
  Values kept;
  for (const Value& item : items_of(value)) {
    seen.set(sort_key(item, given[1], given[0]), {});
    if (seen.items.size() > kept.size()) kept.push_back(item);
  }
  return generator(std::move(kept));
}

Value sum(const Value& value, const Arguments& arguments) {
  const Values given = arguments.bind({"attribute", "start"});
  Value total = given[1].is<Undefined>() ? int64_t{0} : given[1];
  for (const Value& item : items_of(value)) total = arithmetic("+", total, follow(item, given[0]));
  return total;
}

Value take_first_argument(Arguments& arguments) {
  if (arguments.positional.empty()) fail("a filter lacks its first argument");
  Value taken = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return taken;
}

// Jinja's `map` and `select` take any false value, even none, as empty.
Values items_if_true(const Value& value) { return value.is_true() ? items_of(value) : Values(); }

Value map(const Value& value, const Arguments& arguments) {
  Values items = items_if_true(value);
  if (arguments.positional.empty()) {
    const Values given = arguments.bind({"attribute", "default"});
    if (is_absent(given[0])) fail("'map' needs a filter or an attribute");
    for (Value& item : items) {
      item = follow(item, given[0]);
      if (item.is<Undefined>() && !is_absent(given[1])) item = given[1];
    }
    return generator(std::move(items));
  }
  Arguments rest = arguments;
  const std::string filter = take_first_argument(rest).bytes();
  if (filter == "map") fail("mapping 'map' is not implemented");
  for (Value& item : items) item = apply_filter(filter, item, rest);
  return generator(std::move(items));
}

template <bool kByAttribute, bool kKeeps>
Value select(const Value& value, const Arguments& arguments) {
  Arguments rest = arguments;
  const Value path = kByAttribute ? take_first_argument(rest) : Value();
  const std::string test = rest.positional.empty() ? "" : take_first_argument(rest).bytes();
  Values items = items_if_true(value);
  std::erase_if(items, [&](const Value& item) {
    const Value tested = follow(item, path);
    return (test.empty() ? tested.is_true() : apply_test(test, tested, rest)) != kKeeps;
  });
  return generator(std::move(items));
}

}  // namespace

Value apply_filter(const std::string& name, const Value& value, const Arguments& arguments) {
  static const std::map<std::string, Filter> kFilters{
      {"abs", plain<absolute>},
      {"capitalize", plain<changed_text<capitalize>>},
      {"count", plain<length_of>},
      {"d", with_default},
      {"default", with_default},
      {"dictsort", dictsort},
      {"e", plain<escape>},
      {"escape", plain<escape>},
      {"first", plain<first>},
      {"float", to_float},
      {"indent", indent},
      {"int", to_integer},
      {"items", plain<items>},
      {"join", join},
      {"last", plain<last>},
      {"length", plain<length_of>},
      {"list", plain<items_of>},
      {"lower", plain<changed_text<lower>>},
      {"map", map},
      {"max", extreme<true>},
      {"min", extreme<false>},
      {"reject", select<false, false>},
      {"rejectattr", select<true, false>},
      {"replace", replace_filter},
      {"reverse", plain<reverse>},
      {"safe", plain<mark_safe>},
      {"select", select<false, true>},
      {"selectattr", select<true, true>},
      {"sort", sort},
      {"string", plain<changed_text<unchanged>>},
      {"sum", sum},
      {"title", plain<title>},
      {"tojson", tojson},
      {"trim", trim},
      {"unique", unique},
      {"upper", plain<changed_text<upper>>},
  };
  spend(arguments.positional.size() + arguments.keywords.size() + 1, kStepCost);
  const auto found = kFilters.find(name);
  if (found == kFilters.end()) fail("the filter '{}' is not implemented", name);
  return found->second(value, arguments);
}

}  // namespace jinja
