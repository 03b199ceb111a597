#include "tools/verify/results.hpp"

#include "host/checkpoint/run_folder.hpp"
#include "host/config/tables.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost::verify {
namespace {

// Names and values, in order.
using Results = std::vector<std::pair<std::string, Json>>;

Results logged(const fs::path& run) {
  Results results;
  for (const std::string& text : split(read_file(run / "metrics.jsonl"), '\n')) {
    const Json line = Json::parse(text);
    for (const auto& [name, value] : line.items()) {
      if (!name.starts_with("train/") && !name.starts_with("valid/")) continue;
      results.emplace_back(fmt::format("{} at step {}", name, line["step"].dump()), value);
    }
  }
  return results;
}

// Plugins that a resume may swap, as it may loggers, can have such things as a run's id as state.
bool must_repeat(const std::string& file) {
  const TableKind* kind = find_table_kind(file.substr(0, file.find('.')));
  return kind != nullptr && !kind->is_mutable;
}

Results results_of(const fs::path& run) {
  Results results = logged(run);
  const Checkpoint last = open_checkpoint(run);
  for (const auto& [file, hash] : last["files"].items()) {
    if (must_repeat(file)) results.emplace_back("the last checkpoint's " + file, hash);
  }
  return results;
}

}  // namespace

std::optional<std::string> first_difference(const fs::path& run, const fs::path& other) {
  const Results results = results_of(run);
  const Results others = results_of(other);
  const auto [one, another] = std::ranges::mismatch(results, others);
  if (one != results.end()) return one->first;
  return another != others.end() ? std::optional(another->first) : std::nullopt;
}

std::optional<double> first_loss(const fs::path& run) {
  for (const auto& [name, value] : logged(run)) {
    if (name.starts_with("train/loss ") && value.is_number()) return value.get<double>();
  }
  return std::nullopt;
}

}  // namespace trainhost::verify
