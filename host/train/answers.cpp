#include "host/train/answers.hpp"

#include <trainhost/random.hpp>

#include "host/support/error.hpp"

namespace trainhost {

Json to_json(const std::map<std::string, Mean>& means) {
  Json all = Json::object();
  for (const auto& [name, mean] : means) all[name] = {mean.sum, mean.count};
  return all;
}

void add_means(std::map<std::string, Mean>& means, const Json& more) {
  for (const auto& [name, mean] : more.items()) means[name] += {mean[0], mean[1]};
}

AnswerSink::AnswerSink(const ExampleRules& rules, std::span<const uint64_t> keys,
                       const std::map<std::string, bool>& measures)
    : rules_(rules),
      keys_(keys),
      announced_(measures),
      examples_by_record_(keys.size()),
      abi_{
          .struct_size = sizeof(th_task_output),
          .context = this,
          .example = th::callback<&AnswerSink::add_example>,
          .result = th::callback<&AnswerSink::add_result>,
          .change = th::callback<&AnswerSink::add_change>,
          .measure = th::callback<&AnswerSink::add_measure>,
          .sample =
              [](void* self, th_string text) {
                auto& samples = static_cast<AnswerSink*>(self)->answers_.samples;
                if (samples.size() < Answers::kMaxSamples) samples.emplace_back(th::view(text));
              },
          .tally =
              [](void* self, size_t record, const char* what) {
                static_cast<AnswerSink*>(self)->answers_.tallies.emplace_back(record, what);
              },
          .keep = th::callback<&AnswerSink::keep>,
      } {}

void AnswerSink::add_example(size_t record, const th_example* example) {
  if (record >= keys_.size()) fail("it gave an example for record {} of {}", record, keys_.size());
  Example& added = answers_.examples.emplace_back(checked_example(*example, rules_));
  // Apart from the streams that the task draws from the record's key.
  added.key = th_random(th::subkey(keys_[record], "example"), examples_by_record_[record]++);
}

void AnswerSink::add_result(size_t record, const th_record* result) {
  if (record != answers_.results.size()) fail("it must give one result for each record, in order");
  answers_.results.push_back(copy_of(*result));
}

void AnswerSink::add_change(size_t /*record*/, th_string change) {
  answers_.changes.emplace_back(th::view(change));
}

void AnswerSink::keep(size_t /*record*/, th_string line) {
  if (answers_.kept.emplace_back(th::view(line)).find('\n') != std::string::npos) {
    fail("it gave a line to keep that has a line break in it");
  }
}

void AnswerSink::add_measure(const char* name, double sum, double count) {
  if (!announced_.contains(name)) fail("it did not announce the measure '{}' in declare", name);
  answers_.measures[name] += {sum, count};
}

}  // namespace trainhost
