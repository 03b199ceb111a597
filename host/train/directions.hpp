#pragma once

#include <trainhost/task.h>

#include "host/config/experiment.hpp"

namespace trainhost {

struct Direction {
  std::string from;
  std::string to{};

  // "en-de", "en" or "".
  std::string label() const { return to.empty() ? from : from + "-" + to; }
  th_direction abi() const { return {from.c_str(), to.c_str()}; }
  auto operator<=>(const Direction&) const = default;
};

// The names of the [data] tables that a task reads, in name order.
std::vector<std::string> data_names(const Section& task);

// What a task's from, to, pairs and langs ask for, in name order; else its data's languages.
std::vector<Direction> directions_of(const Section& task, const Experiment& experiment);

}  // namespace trainhost
