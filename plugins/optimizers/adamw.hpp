// AdamW, as torch.optim has it. Muon uses it too, for what is not a matrix.
#pragma once

#include <map>

#include "optimizers/decay.hpp"

namespace optimizers {

class AdamW {
 public:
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
    // The operator divides the gradients by this, in the same pass as the update.
    step_with(update,
              update.gradient_scale == 1 ? th::Tensor() : scalar(update, 1 / update.gradient_scale),
              {});
  }

 protected:
  struct Group {
    void add(const th::Trainable& parameter) {
      values.push_back(parameter.value);
      gradients.push_back(parameter.gradient);
      exp_avgs.push_back(parameter.slots[0]);
      exp_avg_sqs.push_back(parameter.slots[1]);
    }

    std::vector<th::Tensor> values, gradients, exp_avgs, exp_avg_sqs;
  };

  // It is filled on the device, since a copy from the CPU would synchronise with it.
  static th::Tensor scalar(const th::Update& update, auto value) {
    return update.parameters[0].value.call("new_full", th::Shape{1}, value);
  }

  // Both tensors are optional. Nothing changes if `is_skipped` is 1.
  void step_with(const th::Update& update, const th::Tensor& divisor,
                 const th::Tensor& is_skipped) const {
    std::map<int64_t, th::Tensor> counts;
    std::map<double, std::pair<Group, std::vector<th::Tensor>>> by_decay;
    for (const th::Trainable& parameter : update.parameters) {
      auto& [group, steps] = by_decay[decay_.of(parameter)];
      group.add(parameter);
      th::Tensor& count = counts[parameter.updates];
      if (!count) count = scalar(update, parameter.updates);
      steps.push_back(count);
    }
    for (const auto& [decay, members] : by_decay) {
      const auto& [group, steps] = members;
      th::call_for<0>("_fused_adamw_", group.values, group.gradients, group.exp_avgs,
                      group.exp_avg_sqs, std::vector<th::Tensor>(), steps,
                      th::keyword("lr", update.rate), th::keyword("beta1", betas_[0]),
                      th::keyword("beta2", betas_[1]), th::keyword("weight_decay", decay),
                      th::keyword("eps", eps_), th::keyword("amsgrad", false),
                      th::keyword("maximize", false), th::keyword("grad_scale", divisor),
                      th::keyword("found_inf", is_skipped));
    }
  }

  std::vector<double> betas_;
  double eps_;
  WeightDecay decay_;
};

}  // namespace optimizers
