#pragma once

#include "host/task/task.hpp"

namespace trainhost {

// One task's records in one direction, in one step.
struct TaskBatch {
  // What the task reported on all ranks, in the order of the records.
  struct Stats {
    // What the examples add to the divisor of the loss.
    double count = 0;
    bool has_targets = false;
    int64_t examples = 0;
    int64_t tokens = 0;
    double flops = 0;
    std::vector<std::string> changes, kept, samples, rejected, events;
    std::map<std::string, Mean> measures;
    // As in RolloutStats.
    Counters rollout_counts;
  };

  const Task* task;
  double weight;
  // With only this rank's records.
  TaskRequest request;
  // The key of the random draws that hold for the whole step.
  uint64_t key = 0;
  // Read by all ranks together; the tokens by dataset.
  int64_t records_read = 0;
  Counters tokens_read{};

  // Set by DataLoader::prepare.
  bool is_prepared = false;
  TaskOutput output{};
  std::deque<Batch> micro_batches{};

  // Set by all_gather_stats.
  Stats stats{};

  std::string label() const { return task->label(request.direction); }
  // The micro-batches that have anything to learn from.
  std::vector<const Batch*> trained_batches() const;
};

// All that one step trains on. The batches of a task are neighbours.
using StepBatch = std::vector<TaskBatch>;

// A task's loss is its sum over its count, so all ranks' counts are needed before any backward
// pass. Sets each batch's `stats`, and returns the most micro-batches that any rank has.
size_t all_gather_stats(std::span<TaskBatch> batches, const Predictor& predictor);

bool has_targets(std::span<const TaskBatch> batches);

// The batches of each task.
std::vector<std::span<TaskBatch>> by_task(std::span<TaskBatch> batches);

// Hands each task the changes to its state that its examples on all ranks asked for.
void commit_changes(std::span<TaskBatch> batches);

}  // namespace trainhost
