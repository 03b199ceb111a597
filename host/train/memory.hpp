#pragma once

#include "host/model/predictor.hpp"

namespace trainhost {

// The bytes that rank 0 will need at its peak.
class MemoryEstimate {
 public:
  MemoryEstimate() = default;
  // `optimizer_floats` is the size of this rank's optimizer state.
  MemoryEstimate(const TrainConfig& train, const Predictor& predictor, int64_t optimizer_floats,
                 int64_t micro_batch_tokens);

  std::string description() const;
  // A process that the kernel ends for lack of memory cannot say why, so this says it before.
  void warn_if_above_available() const;
  // Refuses a run that is so far from fitting that an attempt would only fill the machine's memory.
  void refuse_if_far_too_large(const Experiment& experiment) const;

 private:
  // What the run needs and what is available, with the setting to lower.
  std::string shortage() const;

  // Weights, gradients and the optimizer's state.
  int64_t state_ = 0;
  int64_t activations_ = 0;
  // Libraries, the tokenizer, frozen models and buffers. It is counted only on the CPU.
  int64_t program_ = 0;
  bool is_one_of_several_ = false;
};

// Runs `body`. If it runs out of memory, the error says which setting to lower.
int with_advice_on_memory(const std::function<int()>& body);

}  // namespace trainhost
