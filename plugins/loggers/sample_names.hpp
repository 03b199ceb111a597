#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace loggers {

// For services that keep one value for each name and step: the second text of a name in a step
// becomes NAME/2, and so on.
class SampleNames {
 public:
  std::string next(int64_t step, std::string_view name) {
    if (step != step_) counts_.clear();
    step_ = step;
    std::string unique(name);
    const int count = ++counts_[unique];
    return count == 1 ? unique : unique + "/" + std::to_string(count);
  }

 private:
  int64_t step_ = -1;
  std::map<std::string, int> counts_;
};

}  // namespace loggers
