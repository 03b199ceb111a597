#pragma once

#include "host/model/generation_config.hpp"

namespace trainhost {

// A row that is being decoded.
struct DecodedRow {
  // The causal sequence of its prompt, and what has been added to that.
  th::Tokens tokens;
  size_t prompt_length;
  // The most tokens that it was asked for; 0 if only the context bounds it.
  int32_t max_tokens;
};

bool has_logits_processors(const GenerationConfig& config);

// Changes the scores of the row's next token as transformers' logits processors do.
void process_logits(const GenerationConfig& config, const DecodedRow& row, std::span<float> scores);

}  // namespace trainhost
