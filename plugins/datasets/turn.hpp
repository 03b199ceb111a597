// One turn of a conversation, in the form of OpenAI and transformers, or of ShareGPT.
#pragma once

#include "common/rows/reader.hpp"

namespace datasets {

// The turn as chat templates expect it. The message of a th::InputError continues "turn 3 ".
rows::Json read_turn(const rows::Json& written);

// Whether a turn that has been read gives the model something to learn.
bool is_answer(const rows::Json& turn);

}  // namespace datasets
