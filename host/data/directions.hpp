#pragma once

#include <trainhost/task.h>

#include <set>

#include "host/config/config.hpp"

namespace trainhost {

// A source language and a target language. A task in one language has only `from`.
struct Direction {
  std::string from;
  std::string to{};

  // "en-de", "en" or "".
  std::string label() const { return to.empty() ? from : from + "-" + to; }
  th_direction abi() const { return {from.c_str(), to.c_str()}; }
  auto operator<=>(const Direction&) const = default;
};

// What a task's from, to, pairs and langs ask for, in name order; else `data_languages`.
std::vector<Direction> directions_of(const TaskConfig& task,
                                     const std::set<std::string>& data_languages);

}  // namespace trainhost
