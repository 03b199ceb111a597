#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/support/json.hpp"

namespace trainhost {

// Values by name, in the order in which they are logged.
using Metrics = std::vector<std::pair<std::string, double>>;
using NamedTexts = std::vector<std::pair<std::string, std::string>>;

// Counts by name, such as the records that were skipped for each reason.
using Counters = std::map<std::string, int64_t>;

// "3 blank, 1 too long"
std::string describe(const Counters& counters);

struct Mean {
  double sum = 0;
  double count = 0;

  double value() const { return sum / count; }
  Mean& operator+=(const Mean& other) {
    sum += other.sum;
    count += other.count;
    return *this;
  }
};

// For sending means to other ranks, and adding what those have sent.
Json to_json(const std::map<std::string, Mean>& means);
void add_means(std::map<std::string, Mean>& means, const Json& more);

}  // namespace trainhost
