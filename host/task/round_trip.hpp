#pragma once

#include "host/task/task.hpp"

namespace trainhost {

// Refuses a tokenizer that cannot give back the text which the task learns to generate, since it
// loses that text's line breaks or indentation, or knows too little of it. It goes by the first
// records of the training data.
void check_round_trip(const Task& task, const Datasets& data, const Vocabulary& vocabulary);

}  // namespace trainhost
