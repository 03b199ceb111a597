// The flags that `generate`, `chat`, `predict` and `eval` share.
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
inline constexpr Flag kTruncateFlag{"truncate", nullptr,
                                    "Cut an input that is too long for the model"};

TextGenerator::Settings generation_settings(const Arguments& arguments,
                                            const GenerationConfig& defaults, int64_t run_seed);

// Tells the user what a task has done to the input at `place`. An answer to part of an input would
// pass for the answer to all of it, so a cut is refused without --truncate.
void report_on_input(const Arguments& arguments, std::string_view place, std::string_view what);

// Call it once the model's weights are loaded.
void quantize_as_asked(const Arguments& arguments, const Model& model);

}  // namespace trainhost
