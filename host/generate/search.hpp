#pragma once

#include <trainhost/predictor.hpp>

#include "host/generate/strategy.hpp"
#include "host/model/block_runner.hpp"

namespace trainhost {

using Hypotheses = std::vector<th::Hypothesis>;

// Continues each prompt greedily, by sampling or by beam search, up to its own limit. Finished rows
// leave the batch, and a prompt's result does not depend on the others.
std::vector<Hypotheses> search(const BlockRunner& block_runner, const GenerationConfig& config,
                               std::span<const Example> prompts, const th_decoding& decoding,
                               const StopCondition& stops = {});

// Lowers the prompt's max_tokens to the generation config's limit.
void apply_length_limit(const GenerationConfig& config, Example& prompt);

// How many tokens the model's context leaves room for after a prompt.
int32_t room_after(const Example& prompt, const Model& model);

}  // namespace trainhost
