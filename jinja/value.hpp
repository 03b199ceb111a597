// A template's values, which behave as Python's do. All but namespaces are immutable and shared.
#pragma once

#include <functional>
#include <span>
#include <variant>

#include "jinja/strings.hpp"

namespace jinja {

class Value;
struct Arguments;
using Values = std::vector<Value>;

struct Undefined {
  // What was looked for, for error messages.
  std::shared_ptr<const Text> name{};
};

struct None {};

struct String {
  Text text;
  // Set by the filter `safe`. Adding another string to such a one escapes the other's HTML.
  bool is_safe = false;
};

struct List {
  // A view is what a dict's items, keys and values give. A generator is what filters such as
  // `select` give: it has no length, is always true, and can be read once.
  enum class Kind { kList, kTuple, kRange, kView, kGenerator };

  Kind kind;
  Values items;
  mutable size_t consumed = 0;
};

struct Dict {
  std::vector<std::pair<Value, Value>> items;

  const Value* find(const Value& key) const;
  void set(Value key, Value value);
};

// The interpreter owns namespaces, so that one which refers to itself does not leak.
struct Namespace {
  Dict* attributes;
};

using Function = std::function<Value(const Arguments&)>;

class Value {
 public:
  Value() = default;
  Value(Undefined undefined) : data_(std::move(undefined)) {}
  Value(None none) : data_(none) {}
  Value(std::same_as<bool> auto flag) : data_(flag) {}
  Value(int64_t integer) : data_(integer) {}
  Value(double number) : data_(number) {}
  Value(Text text, bool is_safe = false);
  Value(Values items, List::Kind kind = List::Kind::kList);
  Value(Dict dict);
  Value(Namespace attributes) : data_(attributes) {}
  // `captured` is the deepest value that the function holds.
  static Value function(Function call, const Value& captured);
  static Value function(Function call) { return function(std::move(call), None{}); }

  static Value from_json(const Json& json, const Origins& origins, Origin origin = kTemplate);

  // Null if it has another type.
  template <class Type>
  const Type* as() const {
    if constexpr (std::is_constructible_v<Data, std::in_place_type_t<Type>, Type>) {
      return std::get_if<Type>(&data_);
    } else {
      const auto* shared = std::get_if<std::shared_ptr<const Type>>(&data_);
      return shared != nullptr ? shared->get() : nullptr;
    }
  }
  template <class Type>
  bool is() const {
    return as<Type>() != nullptr;
  }
  // As in Python, a bool is an integer.
  bool is_integer() const { return is<int64_t>() || is<bool>(); }
  bool is_number() const { return is_integer() || is<double>(); }
  bool is_true() const;
  bool can_be_key() const {
    return is<List>() ? as<List>()->kind != List::Kind::kList : !is<Dict>();
  }

  // These fail for another type.
  int64_t integer() const;
  double number() const;
  const Text& text() const;
  const std::string& bytes() const { return text().bytes; }

  // For error messages, as in "a list" or "the undefined 'name'".
  std::string description() const;

 private:
  using Data = std::variant<Undefined, None, bool, int64_t, double, Namespace,
                            std::shared_ptr<const String>, std::shared_ptr<const List>,
                            std::shared_ptr<const Dict>, std::shared_ptr<const Function>>;

  Data data_;
  // Comparing, printing and freeing a value recurse this deep.
  int depth_ = 0;
};

inline Value undefined(std::string_view name) {
  return Undefined{std::make_shared<const Text>(text_of(name))};
}

bool equals(const Value& left, const Value& right);
bool is_less(const Value& left, const Value& right);
// What a `for` loop goes through.
Values items_of(const Value& value);
int64_t length_of(const Value& value);

// The arguments of a call.
struct Arguments {
  Values positional{};
  std::vector<std::pair<std::string, Value>> keywords{};

  // A value for each of the parameters, which is undefined if none was given.
  Values bind(std::span<const std::string_view> parameters) const;
  Values bind(std::initializer_list<std::string_view> parameters) const {
    return bind(std::span(parameters));
  }
  // For functions that would take an undefined argument as one that was left out.
  void require_defined() const;
};

// Whether an optional argument was left out, or is none.
inline bool is_absent(const Value& value) { return value.is<Undefined>() || value.is<None>(); }

}  // namespace jinja
