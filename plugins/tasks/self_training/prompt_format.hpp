// The format of self-training's prompts and examples. A model either translates a function, as in
// seq2seq.hpp, or completes a prompt as in `clm`:
//
//   [ <eos> prompt completion ]
//
// Only the completion, and the <eos> that follows it, are predicted.
#pragma once

#include <memory>

#include "tasks/library/seq2seq.hpp"

namespace tasks {

// A function in a language, or a prompt.
struct SideText {
  std::string_view side;
  std::string_view text;
};

class PromptFormat {
 public:
  virtual ~PromptFormat() = default;

  virtual th::Example prompt(const th::TaskOutput& output, size_t record, SideText source,
                             std::string_view language) const = 0;
  // Decodes the tokens that the model generated after the prompt for `source`.
  virtual std::string decode(SideText source, th::TokenSpan tokens) const = 0;
  virtual void emit_example(const th::Request& request, const th::TaskOutput& output, size_t record,
                            SideText source, SideText target) const = 0;
};

std::unique_ptr<const PromptFormat> make_translation_format(Seq2Seq model, double max_ratio);
std::unique_ptr<const PromptFormat> make_completion_format(th::Predictor predictor,
                                                           double max_ratio);

}  // namespace tasks
