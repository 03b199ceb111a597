#include "tools/report/history.hpp"

#include <fstream>
#include <functional>
#include <trainhost/limits.hpp>

#include "host/checkpoint/run_folder.hpp"
#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/messages.hpp"
#include "host/support/toml.hpp"

namespace trainhost::report {
namespace {

// Visits each line that is an object with a step.
void for_each_line(const fs::path& path, const std::function<void(int64_t, const Json&)>& visit) {
  std::ifstream file(path);
  size_t unreadable = 0;
  for (std::string line; th::read_line(file, line);) {
    const Json object = parse_object<Json>(line);
    if (const Json& step = member(object, "step"); step.is_number_integer()) {
      visit(step, object);
    } else {
      ++unreadable;
    }
  }
  if (unreadable > 0) warn("{}: lines left out, as they cannot be read: {}", path, unreadable);
}

void flatten(const Json& table, const std::string& prefix,
             std::map<std::string, std::string>& settings) {
  for (const auto& [key, value] : table.items()) {
    if (value.is_object() && !value.empty()) {
      flatten(value, prefix + toml_key(key) + ".", settings);
    } else {
      settings[prefix + toml_key(key)] = toml_value(value);
    }
  }
}

}  // namespace

History::History(const fs::path& folder) {
  const RunFolder run(folder);
  if (!run.holds_a_run()) refuse("there is no run in {}", folder);
  name = fs::canonical(folder).filename();
  status = run.status();
  flatten(parse_toml(read_file(folder / "config.toml"), folder / "config.toml"), "", settings);

  if (!fs::exists(folder / "metrics.jsonl")) {
    warn("{} has no curves: they come from the jsonl logger's metrics.jsonl", folder);
  }
  for_each_line(folder / "metrics.jsonl", [&](int64_t step, const Json& line) {
    for (const auto& [metric, value] : line.items()) {
      if (metric == "step" || metric == "time" || !value.is_number()) continue;
      curves[metric].push_back({static_cast<double>(step), value});
    }
  });
  for_each_line(folder / "samples.jsonl", [&](int64_t step, const Json& line) {
    if (!member(line, "name").is_string() || !member(line, "text").is_string()) return;
    Samples& latest = samples[line["name"]];
    if (step > latest.step) latest = {.step = step};
    latest.texts.push_back(line["text"]);
  });
  for_each_line(folder / "events.jsonl", [&](int64_t, const Json& line) {
    if (member(line, "event").is_string() && member(line, "seconds").is_number()) {
      events.push_back(line);
    }
  });
}

std::vector<History> read_histories(const std::vector<std::string>& folders) {
  std::vector<History> runs(folders.begin(), folders.end());
  std::map<std::string, int> uses;
  for (const History& run : runs) ++uses[run.name];
  for (size_t i = 0; i < runs.size(); ++i) {
    if (uses[runs[i].name] > 1) runs[i].name = folders[i];
  }
  return runs;
}

}  // namespace trainhost::report
