// The flags that `generate` and `chat` share.
#pragma once

#include "host/cli/command.hpp"
#include "host/task/text_generator.hpp"

namespace trainhost {

inline constexpr Flag kTemperatureFlag{"temperature", "T", "Sample; 0 is greedy"};
inline constexpr Flag kTopKFlag{"top-k", "K", "Sample among the K likeliest tokens"};
inline constexpr Flag kTopPFlag{"top-p", "P",
                                "Sample among the likeliest tokens that reach this probability"};
inline constexpr Flag kSeedFlag{"seed", "SEED", "Of the samples; by default the run's"};
inline constexpr Flag kSystemFlag{"system", "TEXT",
                                  "A system turn to start each conversation with"};

TextGenerator::Settings generation_settings(const Arguments& arguments,
                                            const GenerationConfig& defaults, int64_t run_seed);

}  // namespace trainhost
