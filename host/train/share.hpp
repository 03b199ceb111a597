#pragma once

#include "host/train/task.hpp"

namespace trainhost {

// One task's records in one direction, in one step.
struct Share {
  // All that the ranks' answers hold but their examples, in the order of the records.
  struct Pooled {
    // What the examples add to the divisor of the loss.
    double count = 0;
    int64_t examples = 0;
    int64_t tokens = 0;
    double flops = 0;
    std::vector<std::string> changes, kept, samples, tallies;
    std::map<std::string, Mean> measures;
  };

  const Task* task;
  double weight;
  // With only this rank's records.
  Request request;
  // Of draws that hold for the whole step.
  uint64_t key = 0;
  // By all ranks; the tokens by dataset.
  int64_t records_read = 0;
  Tally tokens_read{};

  // Set by Planner::prepare.
  bool is_prepared = false;
  Answers answers{};
  std::deque<Batch> batches{};

  Pooled pooled{};

  // Those that have anything to learn from.
  std::vector<const Batch*> trained_batches() const;

  // This rank's answers, for all to `pool`.
  Json digest(const Model& model) const;
  // Returns how many batches that rank trains on.
  size_t pool(const Json& digest);
};

}  // namespace trainhost
