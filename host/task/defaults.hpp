// The defaults that depend on what a run trains. None depends on the machine.
#pragma once

#include "host/task/model_context.hpp"

namespace trainhost {

// The length of a sequence of text, and the records in a step, for a task that sets neither.
int32_t default_length(const th_model_info& model, ModelSource source);
int64_t default_batch_size(const Section& task, int32_t length, ModelSource source);

// Limits for a run without train.micro_batch_tokens. The first depends on the run alone. A task
// that generates gets room for a prompt's samples, so that they can share it.
int64_t default_micro_batch_tokens(const Predictor& predictor, bool generates);
// This one only keeps a run within its device's memory.
int64_t micro_batch_tokens_that_fit(const Predictor& predictor);

}  // namespace trainhost
