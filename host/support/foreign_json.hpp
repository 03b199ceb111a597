// JSON from files that someone else may have made.
#pragma once

#include <trainhost/limits.hpp>

namespace trainhost {

// The object in `text`, or null if it is anything else, or is over the limits.
template <class Value>
Value parse_object(std::string_view text) {
  auto parsed = th::parse_json<Value>(text);
  return parsed.is_object() ? std::move(parsed) : Value();
}

}  // namespace trainhost
