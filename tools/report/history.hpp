#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/support/files.hpp"
#include "host/support/json.hpp"

namespace trainhost::report {

struct Point {
  double step;
  double value;
};

struct Samples {
  int64_t step = 0;
  std::vector<std::string> texts;
};

// What the report reads from a run's folder. The run may still be writing to it.
struct History {
  explicit History(const fs::path& folder);

  std::string name;
  Json status;
  // The config's values as TOML text, by dotted key.
  std::map<std::string, std::string> settings;
  std::map<std::string, std::vector<Point>> curves;
  // The samples of the latest step, for each name.
  std::map<std::string, Samples> samples;
  std::vector<Json> events;
};

// Runs whose folders have the same name are told apart by their paths.
std::vector<History> read_histories(const std::vector<std::string>& folders);

}  // namespace trainhost::report
