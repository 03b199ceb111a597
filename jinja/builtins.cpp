// Tests, and global functions.
#include "jinja/builtins.hpp"

#include <map>

#include "jinja/operators.hpp"
#include "jinja/printing.hpp"

namespace jinja {
namespace {

bool is_indexable(const Value& value) {
  const auto* list = value.as<List>();
  if (list == nullptr) return value.is<String>() || value.is<Dict>() || value.is<Undefined>();
  return list->kind != List::Kind::kView && list->kind != List::Kind::kGenerator;
}

bool leaves_remainder(const Value& value, const Value& divisor, int64_t remainder) {
  return equals(arithmetic("%", value, divisor), remainder);
}

bool is_same_object(const Value& value, const Value& other) {
  if (other.is<bool>()) return value.is<bool>() && equals(value, other);
  if (!other.is<None>()) fail("'sameas' is implemented only for true, false and none");
  return value.is<None>();
}

Value range(const Arguments& arguments) {
  constexpr size_t kMaxItems = 100000;  // As in Jinja's sandbox.
  const Values bounds = arguments.bind({"", "", ""});
  const size_t count = arguments.positional.size();
  const int64_t stop = bounds[count > 1 ? 1 : 0].integer();
  const int64_t step = count > 2 ? bounds[2].integer() : 1;
  if (step == 0) fail("a range has a step of zero");
  Values items;
  for (int64_t at = count > 1 ? bounds[0].integer() : 0; step > 0 ? at < stop : at > stop;) {
    if (items.size() == kMaxItems) fail("a range exceeds the limit of {} items", kMaxItems);
    items.emplace_back(at);
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return {std::move(items), List::Kind::kRange};
}

Value format_time(const std::string& format, const std::tm& now) {
  std::array<char, 1024> text{};
  spend(format.size() + text.size(), 8);
  return text_of({text.data(), std::strftime(text.data(), text.size(), format.c_str(), &now)});
}

}  // namespace

bool apply_test(const std::string& name, const Value& value, const Arguments& arguments) {
  using V = const Value&;
  static const std::map<std::string, bool (*)(V)> kOfOneValue{
      {"boolean", [](V v) { return v.is<bool>(); }},
      {"callable", [](V v) { return v.is<Function>() || v.is<Undefined>(); }},
      {"defined", [](V v) { return !v.is<Undefined>(); }},
      {"even", [](V v) { return leaves_remainder(v, int64_t{2}, 0); }},
      {"false", [](V v) { return v.is<bool>() && !v.is_true(); }},
      {"float", [](V v) { return v.is<double>(); }},
      {"integer", [](V v) { return v.is<int64_t>(); }},
      {"iterable", [](V v) { return v.is<List>() || is_indexable(v); }},
      {"mapping", [](V v) { return v.is<Dict>(); }},
      {"none", [](V v) { return v.is<None>(); }},
      {"number", [](V v) { return v.is_number(); }},
      {"odd", [](V v) { return leaves_remainder(v, int64_t{2}, 1); }},
      {"sequence", is_indexable},
      {"string", [](V v) { return v.is<String>(); }},
      {"true", [](V v) { return v.is<bool>() && v.is_true(); }},
      {"undefined", [](V v) { return v.is<Undefined>(); }},
  };
  static const std::map<std::string, const char*> kComparisons{
      {"==", "=="},      {"eq", "=="},         {"equalto", "=="}, {"!=", "!="},
      {"ne", "!="},      {"in", "in"},         {"<", "<"},        {"lt", "<"},
      {"lessthan", "<"}, {"<=", "<="},         {"le", "<="},      {">", ">"},
      {"gt", ">"},       {"greaterthan", ">"}, {">=", ">="},      {"ge", ">="},
  };
  spend(kStepCost);
  if (const auto test = kOfOneValue.find(name); test != kOfOneValue.end()) {
    arguments.bind({});
    return test->second(value);
  }
  const auto other = [&]() -> const Value& {
    if (arguments.positional.size() != 1) fail("the test '{}' takes one argument", name);
    return arguments.positional[0];
  };
  if (kComparisons.contains(name)) return compare(kComparisons.at(name), value, other());
  if (name == "divisibleby") return leaves_remainder(value, other(), 0);
  if (name == "sameas") return is_same_object(value, other());
  fail("the test '{}' is not implemented", name);
}

Dict dict_from(const Arguments& arguments) {
  Dict dict;
  if (arguments.positional.size() > 1) fail("a dict is made of at most one other value");
  for (const Value& given : arguments.positional) {
    if (given.is<Undefined>()) fail("a dict cannot be made of {}", given.description());
    for (const Value& pair : given.is<Dict>() ? pairs_of(*given.as<Dict>()) : items_of(given)) {
      const Values both = items_of(pair);
      if (both.size() != 2) fail("a dict is made of pairs");
      dict.set(both[0], both[1]);
    }
  }
  for (const auto& [name, value] : arguments.keywords) dict.set(text_of(name), value);
  return dict;
}

Dict global_functions(const std::tm& now) {
  Dict functions;
  const auto add = [&](const char* name, Function call) {
    functions.items.emplace_back(text_of(name), Value::function(std::move(call)));
  };
  add("dict", dict_from);
  add("range", range);
  add("raise_exception", [](const Arguments& arguments) -> Value {
    throw Raised(to_text(arguments.bind({"message"})[0]).bytes.substr(0, 1000));
  });
  add("strftime_now", [now](const Arguments& arguments) {
    return format_time(arguments.bind({"format"})[0].bytes(), now);
  });
  return functions;
}

}  // namespace jinja
