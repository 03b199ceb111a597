// Weight decay, as every bundled optimizer applies it.
#pragma once

#include <trainhost/optimizer.hpp>

namespace optimizers {

class WeightDecay {
 public:
  explicit WeightDecay(const th::Host& host) : weight_decay_(host.get<double>("weight_decay")) {}

  static constexpr th_option option(const char* fallback) {
    return th::option("weight_decay", TH_OPTION_FLOAT, fallback,
                      "On matrices and embeddings; never on biases or the gains of norms",
                      "[0, inf)", TH_OPTION_MUTABLE);
  }

  double of(const th::Trainable& parameter) const {
    return parameter.role == TH_ROLE_BIAS || parameter.role == TH_ROLE_GAIN ? 0 : weight_decay_;
  }

  // Decoupled decay: it acts on the value, not through the gradient.
  void apply(const th::Trainable& parameter, double learning_rate) const {
    if (of(parameter) > 0) parameter.value.call("mul_.Scalar", 1 - learning_rate * of(parameter));
  }

 private:
  double weight_decay_;
};

}  // namespace optimizers
