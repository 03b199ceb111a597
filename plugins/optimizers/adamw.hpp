// AdamW, as torch.optim has it. Muon uses it too, for what is not a matrix.
#pragma once

#include <map>

#include "optimizers/decay.hpp"

namespace optimizers {

class AdamW {
 public:
  static constexpr uint32_t kFlags = TH_OPTIMIZER_ELEMENTWISE;

  static constexpr th_option kBetas =
      th::option("betas", TH_OPTION_FLOAT, "[0.9, 0.999]",
                 "How slowly AdamW's two moments follow the gradient", "[0, 1)",
                 TH_OPTION_LIST | TH_OPTION_MUTABLE);
  static constexpr th_option kEps =
      th::option("eps", TH_OPTION_FLOAT, "1e-8", "Added to the root of AdamW's second moment",
                 "(0, inf)", TH_OPTION_MUTABLE);

  explicit AdamW(const th::Host& host)
      : betas_(host.get<std::vector<double>>("betas")),
        eps_(host.get<double>("eps")),
        decay_(host) {
    if (betas_.size() != 2) throw th::OptionError("betas", "needs two numbers, as in [0.9, 0.999]");
  }

  std::vector<th::Slot> declare(const th_parameter& parameter) const {
    return {{"exp_avg", th::shape_of(parameter)}, {"exp_avg_sq", th::shape_of(parameter)}};
  }

  void step(const th::Update& update) const {
    if (update.parameters.empty()) return;
    // Scalars are filled on the device, since a copy from the CPU would synchronise with it.
    const auto scalar = [&](auto value) {
      return update.parameters[0].value.call("new_full", th::Shape{1}, value);
    };
    std::map<int64_t, th::Tensor> counts;
    std::map<double, Group> by_decay;
    for (const th::Trainable& parameter : update.parameters) {
      Group& group = by_decay[decay_.of(parameter)];
      group.values.push_back(parameter.value);
      group.gradients.push_back(parameter.gradient);
      group.exp_avgs.push_back(parameter.slots[0]);
      group.exp_avg_sqs.push_back(parameter.slots[1]);
      th::Tensor& count = counts[parameter.updates];
      if (!count) count = scalar(parameter.updates);
      group.steps.push_back(count);
    }
    // The operator divides the gradients by this, in the same pass as the update.
    const th::Tensor divisor =
        update.gradient_scale == 1 ? th::Tensor() : scalar(1 / update.gradient_scale);
    for (const auto& [decay, group] : by_decay) {
      th::call_for<0>("_fused_adamw_", group.values, group.gradients, group.exp_avgs,
                      group.exp_avg_sqs, std::vector<th::Tensor>(), group.steps,
                      th::keyword("lr", update.rate), th::keyword("beta1", betas_[0]),
                      th::keyword("beta2", betas_[1]), th::keyword("weight_decay", decay),
                      th::keyword("eps", eps_), th::keyword("amsgrad", false),
                      th::keyword("maximize", false), th::keyword("grad_scale", divisor));
    }
  }

 private:
  struct Group {
    std::vector<th::Tensor> values, gradients, exp_avgs, exp_avg_sqs, steps;
  };

  std::vector<double> betas_;
  double eps_;
  WeightDecay decay_;
};

}  // namespace optimizers
