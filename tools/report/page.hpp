#pragma once

#include <span>
#include <string>

#include "tools/report/history.hpp"

namespace trainhost::report {

// The report as one self-contained HTML page, with no scripts.
std::string page(std::span<const History> runs);

}  // namespace trainhost::report
