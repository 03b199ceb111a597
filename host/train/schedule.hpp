#pragma once

#include <trainhost/optimizer.h>

#include <cstdint>
#include <string>

namespace trainhost {

// The learning rate as a function of the step, counted from 1.
struct Schedule {
  std::string kind;
  // For "wsd"; "linear" and "cosine" are their own shape.
  std::string decay_shape;
  double peak = 0;
  double floor = 0;
  int64_t warmup = 0;
  int64_t decay_start = 0;
  int64_t decay_steps = 0;
  // What its defaults were chosen for, if it has any.
  std::string chosen_for{};

  bool has_decay_span() const { return kind != "constant" && kind != "inverse_sqrt"; }
  double rate_at(int64_t step) const;
  std::string description() const;
};

class Assembly;
class Checkpoint;

// Reads [schedule], and writes its defaults and the span of the decay into it. A resumed run keeps
// the span that it had, so that making the run longer does not rewrite the rates so far.
Schedule settle_schedule(const Assembly& assembly, const th_optimizer& optimizer, int64_t last_step,
                         const Checkpoint* resumed);

}  // namespace trainhost
