#pragma once

#include "host/train/training.hpp"

namespace trainhost {

// The bytes that rank 0 will need at its peak.
struct MemoryEstimate {
  explicit MemoryEstimate(const Training& training);

  std::string description() const;
  // A process that the kernel ends for lack of memory cannot say why, so this says it before.
  void warn_if_above_available() const;
  // Refuses a run that is so far from fitting that an attempt would only fill the machine's memory.
  void refuse_if_far_too_large(const Experiment& experiment) const;

  // Weights, gradients and the optimizer's state.
  int64_t state;
  int64_t activations;
  // Libraries, the tokenizer, frozen models and buffers. Only on the CPU.
  int64_t program = 0;
  bool is_one_of_several;
};

// Runs `body`. If it runs out of memory, the error says which setting to lower.
int with_advice_on_memory(const std::function<int()>& body);

}  // namespace trainhost
