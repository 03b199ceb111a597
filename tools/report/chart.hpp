#pragma once

#include <span>
#include <string>

#include "tools/report/history.hpp"

namespace trainhost::report {

// A figure of one metric against the step, with a curve and the last value of each run that has it.
std::string chart(const std::string& metric, std::span<const History> runs);

}  // namespace trainhost::report
