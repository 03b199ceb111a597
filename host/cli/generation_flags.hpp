// The flags that `generate`, `chat` and `eval` share.
#pragma once

#include "host/cli/command.hpp"
#include "host/task/text_generator.hpp"

namespace trainhost {

inline constexpr Flag kTemperatureFlag{"temperature", "T", "Sample; 0 is greedy"};
inline constexpr Flag kTopKFlag{"top-k", "K", "Sample among the K likeliest tokens"};
inline constexpr Flag kTopPFlag{"top-p", "P",
                                "Sample among the likeliest tokens that reach this probability"};
inline constexpr Flag kSeedFlag{"seed", "SEED", "Of the samples; by default the run's"};
inline constexpr Flag kRepetitionPenaltyFlag{
    "repetition-penalty", "FACTOR", "Above 1, makes tokens that have occurred less likely"};
inline constexpr Flag kNoRepeatFlag{"no-repeat-ngram-size", "N", "No run of N tokens occurs twice"};
inline constexpr Flag kQuantizeFlag{"quantize", "int8",
                                    "Round the weights, to decode faster on a CPU"};
inline constexpr Flag kSystemFlag{"system", "TEXT",
                                  "A system turn to start each conversation with"};

TextGenerator::Settings generation_settings(const Arguments& arguments,
                                            const GenerationConfig& defaults, int64_t run_seed);

// Call it once the model's weights are loaded.
void quantize_as_asked(const Arguments& arguments, const Model& model);

}  // namespace trainhost
