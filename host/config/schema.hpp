// Checks values against th_option, for the host's keys and plugins' options alike.
#pragma once

#include <trainhost/option.h>

#include <optional>

#include "host/config/document.hpp"

namespace trainhost {

// The value in its one normal form: paths absolute, numbers of the right type, lists as lists.
// Refuses a value that does not fit, as the document's `key`.
Json checked_value(const th_option& option, const Json& value, const Document& document,
                   const std::string& key);

// The option's default, or null.
Json default_value(const th_option& option);

// "integer", "list of paths", ...
std::string type_name(const th_option& option);

// The same, with the values that it allows: "an integer, in [1, inf)".
std::string type_and_range(const th_option& option);

struct Interval {
  double low;
  double high;
  bool has_low;
  bool has_high;
};

// What the option allows, if that is written as an interval such as "[0, 1)".
std::optional<Interval> interval_of(const th_option& option);

}  // namespace trainhost
