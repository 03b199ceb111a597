// The defaults that depend on what a run trains. None depends on the machine.
#pragma once

#include <trainhost/optimizer.h>

#include "host/train/assembly.hpp"

namespace trainhost {

// The length of a sequence of text, and the records in a step, for a task that sets neither.
int32_t default_length(const th_model_info& model, Origin origin);
int64_t default_batch_size(const Section& task, int32_t length, Origin origin);

// The most tokens that fit in a pass through the model, for a run without train.micro_batch_tokens.
int64_t default_pass_tokens(const Assembly& assembly);

// Fills in optimizer.lr and [schedule]'s kind, warm-up and floor. Returns what a new run's were
// chosen for, or nothing if the config sets both the rate and the kind.
std::string fill_default_rates(const Assembly& assembly, const th_optimizer& optimizer,
                               int64_t last_step, const Checkpoint* resumed);

}  // namespace trainhost
