// The filters, tests, methods and functions that a template can use. Any other is an error by name.
#pragma once

#include "jinja/value.hpp"

namespace jinja {

// value | name(arguments)
Value apply_filter(const std::string& name, const Value& value, const Arguments& arguments);
// value is name(arguments)
bool apply_test(const std::string& name, const Value& value, const Arguments& arguments);

// The method, bound to `owner`, if Python's type has one of that name.
std::optional<Value> find_method(const Value& owner, std::string_view name);
// A dict's items, as pairs.
Values pairs_of(const Dict& dict);

// As Python's dict(...).
Dict dict_from(const Arguments& arguments);
// The functions dict, range, raise_exception and strftime_now, by name.
Dict global_functions(const std::tm& now);

// What raise_exception throws. Its message is for the user as it is.
struct Raised : Error {
  using Error::Error;
};

}  // namespace jinja
