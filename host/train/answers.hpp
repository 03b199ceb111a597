#pragma once

#include <trainhost/task.h>

#include "host/data/records.hpp"
#include "host/model/example.hpp"
#include "host/support/json.hpp"

namespace trainhost {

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

Json to_json(const std::map<std::string, Mean>& means);
void add_means(std::map<std::string, Mean>& means, const Json& more);

// All that a task gave in one call of prepare, evaluate or prompt.
struct Answers {
  static constexpr size_t kMaxSamples = 2;

  std::vector<Example> examples;
  std::vector<Record> results;
  std::vector<std::string> changes;
  std::vector<std::string> kept;
  std::map<std::string, Mean> measures;
  std::vector<std::string> samples;
  // What happened to which record.
  std::vector<std::pair<size_t, std::string>> tallies;
};

// The th_task_output that gathers them.
class AnswerSink {
 public:
  // `keys` are the records'; `measures` the names that the task announced.
  AnswerSink(const ExampleRules& rules, std::span<const uint64_t> keys,
             const std::map<std::string, bool>& measures);
  AnswerSink(const AnswerSink&) = delete;
  AnswerSink& operator=(const AnswerSink&) = delete;

  const th_task_output* abi() const { return &abi_; }
  Answers take() { return std::move(answers_); }

 private:
  void add_example(size_t record, const th_example* example);
  void add_result(size_t record, const th_record* result);
  void add_change(size_t record, th_string change);
  void keep(size_t record, th_string line);
  void add_measure(const char* name, double sum, double count);

  ExampleRules rules_;
  std::span<const uint64_t> keys_;
  const std::map<std::string, bool>& announced_;
  std::vector<uint64_t> examples_by_record_;
  Answers answers_;
  th_task_output abi_;
};

}  // namespace trainhost
