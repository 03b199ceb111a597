// Examples as a model sees them, for `trainhost check --examples`.
#pragma once

#include "host/task/model_context.hpp"

namespace trainhost {

// Prints the first `count` training examples of each task and direction, as TOML comments.
void print_examples(ModelContext& context, Datasets& data, size_t count, int64_t seed);

}  // namespace trainhost
