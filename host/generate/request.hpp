#pragma once

#include <trainhost/predictor.hpp>

#include "host/model/example.hpp"
#include "host/model/generation_config.hpp"

namespace trainhost {

using Hypotheses = std::vector<th::Hypothesis>;

// Sees a hypothesis each time that it grows, and says whether it ends there. It may be empty. For
// several requests it is called from many threads.
using StopCondition = std::function<bool(th::TokenSpan generated)>;

// A prompt to continue greedily, by sampling or by beam search, up to its own `max_tokens`.
struct GenerationRequest {
  Example prompt;
  // Only the beam, the sampling and the number of hypotheses are read from it.
  th_decoding decoding;
  // Borrowed until the request is done.
  const GenerationConfig* config;
  StopCondition stops{};
  // It may submit further requests.
  std::function<void(Hypotheses)> on_done{};
};

// Lowers the prompt's max_tokens to the generation config's limit.
inline void apply_length_limit(const GenerationConfig& config, Example& prompt) {
  const std::optional<int32_t> limit = config.limit_after(prompt.sequences.back().tokens.size());
  if (limit && (prompt.max_tokens == 0 || *limit < prompt.max_tokens)) prompt.max_tokens = *limit;
}

// How many tokens the model's context leaves room for after a prompt.
inline int32_t room_after(const Example& prompt, const th_model_info& model) {
  return model.context - prompt.sequences.back().positions.back();
}

}  // namespace trainhost
