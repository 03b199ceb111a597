#pragma once

#include <trainhost/model.h>

#include <trainhost/example.hpp>

namespace trainhost {

// An example from a task, checked, with the four usual columns filled in.
struct Example : th::Example {
  // The key of its dropout, or of its samples if it is a prompt.
  uint64_t key = 0;

  int64_t token_count() const;
  int64_t label_count() const;
};

// What a model can be given.
struct ExampleRules {
  th_model_info model;
  int32_t vocab_size = 0;
  int32_t language_count = 0;
  int32_t default_language = 0;
  // A task with a loss of its own may give labels any meaning.
  bool labels_are_tokens = true;
  // A prompt may be too long, and is then cut.
  bool must_fit = true;
};

// Throws if it breaks the rules. Its count is set.
Example checked_example(const th_example& given, const ExampleRules& rules);

// Extends a checked sequence, at the next position and in the same language.
void append_token(th::Sequence& sequence, int32_t token);

}  // namespace trainhost
