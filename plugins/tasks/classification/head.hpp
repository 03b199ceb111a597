// The layers from each sequence's one labelled hidden state to its logits.
#pragma once

#include <trainhost/classifier.h>

#include <trainhost/task.hpp>

namespace tasks::classification {

class Head {
 public:
  Head() = default;
  // Declares its parameters, in the form that the model's family has in transformers.
  Head(const th::TaskSetup& setup, int64_t outputs, std::optional<double> dropout);

  void bind(std::span<const th::Tensor> parameters);
  // [sequences, outputs]
  th::Tensor logits(const th::Forward& forward) const;

 private:
  th::Tensor drop(const th::Tensor& states, const th_batch& batch, const char* site) const;

  th_classifier_form form_{};
  th::Tensor dense_weight_, dense_bias_, weight_, bias_;
};

}  // namespace tasks::classification
