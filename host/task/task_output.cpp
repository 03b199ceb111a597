#include "host/task/task_output.hpp"

#include <trainhost/random.hpp>

#include "host/support/error.hpp"

namespace trainhost {

TaskOutputSink::TaskOutputSink(const ExampleRules& rules, std::span<const uint64_t> keys,
                               const std::map<std::string, bool>& measures)
    : rules_(rules),
      keys_(keys),
      announced_(measures),
      examples_by_record_(keys.size()),
      abi_{
          .struct_size = sizeof(th_task_output),
          .context = this,
          .example = th::callback<&TaskOutputSink::add_example>,
          .result = th::callback<&TaskOutputSink::add_result>,
          .change = th::callback<&TaskOutputSink::add_change>,
          .measure = th::callback<&TaskOutputSink::add_measure>,
          .sample =
              [](void* self, th_string text) {
                auto& samples = static_cast<TaskOutputSink*>(self)->output_.samples;
                if (samples.size() < TaskOutput::kMaxSamples) samples.emplace_back(th::view(text));
              },
          .tally =
              [](void* self, size_t record, const char* what) {
                static_cast<TaskOutputSink*>(self)->output_.events.emplace_back(record, what);
              },
          .keep = th::callback<&TaskOutputSink::keep>,
          .add_count = th::callback<&TaskOutputSink::add_count>,
          .only_regularize =
              [](void* self, size_t record) {
                static_cast<TaskOutputSink*>(self)->regularizing_record_ = record;
              },
      } {}

void TaskOutputSink::add_example(size_t record, const th_example* example) {
  if (record >= keys_.size()) fail("it gave an example for record {} of {}", record, keys_.size());
  Example& added = output_.examples.emplace_back(checked_example(*example, rules_));
  // The subkey keeps dropout independent of what the task draws from the record's key.
  added.key = th_random(th::subkey(keys_[record], "example"), examples_by_record_[record]++);
  output_.has_targets |= added.count > 0 && record != regularizing_record_;
}

void TaskOutputSink::add_result(size_t record, const th_record* result) {
  if (record != output_.results.size()) fail("it must give one result for each record, in order");
  output_.results.push_back(copy_of(*result));
}

void TaskOutputSink::add_change(size_t /*record*/, th_string change) {
  output_.changes.emplace_back(th::view(change));
}

void TaskOutputSink::keep(size_t /*record*/, th_string line) {
  if (output_.kept.emplace_back(th::view(line)).find('\n') != std::string::npos) {
    fail("it gave a line to keep that has a line break in it");
  }
}

void TaskOutputSink::add_count(size_t /*record*/, double count) {
  if (!std::isfinite(count) || count < 0) fail("it added the count {}", count);
  output_.added_count += count;
}

void TaskOutputSink::add_measure(const char* name, double sum, double count) {
  if (!announced_.contains(name)) fail("it did not announce the measure '{}' in declare", name);
  output_.measures[name] += {sum, count};
}

}  // namespace trainhost
