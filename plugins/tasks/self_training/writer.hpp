// How self-training asks a model for code, and teaches it code. A model either translates a
// function, as in seq2seq.hpp, or completes a prompt as `clm` would:
//
//   [ <eos> prompt completion ]
//
// Only the completion, and the <eos> that follows it, are predicted.
#pragma once

#include <memory>

#include "tasks/library/seq2seq.hpp"

namespace tasks {

// A function in a language, or a prompt.
struct Text {
  std::string_view side;
  std::string_view text;
};

class Writer {
 public:
  virtual ~Writer() = default;

  virtual th::Example prompt(const th::TaskOutput& output, size_t record, Text source,
                             std::string_view language) const = 0;
  // The text of the tokens that the model added to that.
  virtual std::string answer(Text source, th::TokenSpan tokens) const = 0;
  virtual void teach(const th::Request& request, const th::TaskOutput& output, size_t record,
                     Text source, Text target) const = 0;
};

std::unique_ptr<const Writer> make_translator(Seq2Seq model, double max_ratio);
std::unique_ptr<const Writer> make_completer(th::Predictor predictor, double max_ratio);

}  // namespace tasks
