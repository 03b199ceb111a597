#pragma once

#include <trainhost/task.h>

#include "host/data/records.hpp"
#include "host/generate/rollout_stats.hpp"
#include "host/model/example.hpp"

namespace trainhost {

// All that a task gave in one call of prepare, evaluate or prompt.
struct TaskOutput {
  static constexpr size_t kMaxSamples = 2;

  std::vector<Example> examples;
  // What the task added to the divisor of the loss, beyond its examples' counts.
  double added_count = 0;
  // Whether any example has a count, and a loss that is more than a penalty.
  bool has_targets = false;
  std::vector<Record> results;
  std::vector<std::string> changes;
  std::vector<std::string> kept;
  std::map<std::string, Mean> measures;
  std::vector<std::string> samples;
  // What happened to which record, such as being cut short. The ABI calls this a tally.
  std::vector<std::pair<size_t, std::string>> events;
  RolloutStats rollouts;
};

// The th_task_output that gathers a TaskOutput.
class TaskOutputSink {
 public:
  // `keys` are the records'; `measures` the names that the task announced.
  TaskOutputSink(const ExampleRules& rules, std::span<const uint64_t> keys,
                 const std::map<std::string, bool>& measures);
  TaskOutputSink(const TaskOutputSink&) = delete;
  TaskOutputSink& operator=(const TaskOutputSink&) = delete;

  const th_task_output* abi() const { return &abi_; }
  RolloutStats& rollouts() { return output_.rollouts; }
  TaskOutput take() { return std::move(output_); }

 private:
  void add_example(size_t record, const th_example* example);
  void add_result(size_t record, const th_record* result);
  void add_change(size_t record, th_string change);
  void keep(size_t record, th_string line);
  void add_count(size_t record, double count);
  void add_measure(const char* name, double sum, double count);

  ExampleRules rules_;
  std::span<const uint64_t> keys_;
  const std::map<std::string, bool>& announced_;
  std::vector<uint64_t> examples_by_record_;
  std::optional<size_t> regularizing_record_;
  TaskOutput output_;
  th_task_output abi_;
};

}  // namespace trainhost
