// The names of columns and languages, which match whatever their case and Unicode form.
#pragma once

#include <string>
#include <string_view>

namespace textio {

std::string fold_case(std::string_view name);

inline bool same_name(std::string_view one, std::string_view other) {
  return one == other || fold_case(one) == fold_case(other);
}

}  // namespace textio
