#pragma once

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

  bool has_decay_span() const { return kind != "constant" && kind != "inverse_sqrt"; }
  double rate_at(int64_t step) const;
};

class Experiment;
class Checkpoint;

// Reads [schedule], and writes the span of the decay into it. A resumed run keeps the span that it
// had, so that making the run longer does not rewrite the rates so far.
Schedule settle_schedule(Experiment& experiment, int64_t last_step, const Checkpoint* resumed);

}  // namespace trainhost
