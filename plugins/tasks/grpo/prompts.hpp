// How a record becomes a prompt, and a sample an example. A decoder answers a conversation or
// continues a text; with `from` and `to`, or with an encoder, the model translates a source.
#pragma once

#include "tasks/library/seq2seq.hpp"

namespace tasks::grpo {

class Prompts {
 public:
  Prompts() = default;
  Prompts(const th::TaskSetup& setup, th_task_info& info, int32_t max_tokens);

  // Keeps prompts and examples within so many tokens.
  void limit_context(size_t context) { context_ = std::min(context_, context); }

  // Nothing if the record is too long to train on.
  std::optional<th::Example> prompt(const th::Request& request, const th::TaskOutput& output,
                                    size_t record) const;
  // The prompt and its sample. The labels are all that the model chose, with its end token.
  th::Example example(const th::Request& request, th::Example prompt,
                      const th::Hypothesis& sample) const;

  // What a reward is given.
  std::string prompt_text(th::Record record) const;
  std::string completion_text(const th::Request& request, size_t record,
                              const th::Hypothesis& sample) const;
  std::string reference_text(const th::Request& request, size_t record) const;

 private:
  bool translates(std::string_view from, std::string_view to) const;
  std::string text_of(th::Record record, const std::string& column) const;

  th::Predictor model_;
  int32_t max_tokens_ = 0;
  size_t context_ = 0;
};

}  // namespace tasks::grpo
