#pragma once

#include <span>
#include <string>

#include "tools/report/history.hpp"

namespace trainhost::report {

// HTML with no script, and nothing to fetch.
std::string page(std::span<const History> runs);

}  // namespace trainhost::report
