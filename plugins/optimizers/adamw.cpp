#include "optimizers/adamw.hpp"

namespace {

using optimizers::AdamW;

// Adds the queued step of a GPU: one kernel that clips, updates, casts and zeroes.
class QueuingAdamW : public AdamW {
 public:
  static constexpr uint32_t kFlags = TH_OPTIMIZER_ELEMENTWISE | TH_OPTIMIZER_QUEUES;

  explicit QueuingAdamW(const th::Host& host) : AdamW(host), host_(host) {}

  void step(const th::Update& update) {
    if (!update.device_scale || update.parameters.empty()) {
      AdamW::step(update);
      return;
    }
    if (!uses_kernel_) uses_kernel_ = check_kernel(update);
    if (*uses_kernel_) {
      queue_kernel(update);
    } else {
      queue_plain_form(update);
    }
  }

 private:
  void queue_kernel(const th::Update& update) const {
    // By decay, by count of updates, and by whether they have copies.
    std::map<std::tuple<double, int64_t, bool>, std::pair<Group, std::vector<th::Tensor>>> groups;
    for (const th::Trainable& parameter : update.parameters) {
      const bool has_copy = static_cast<bool>(parameter.copy);
      auto& [group, copies] = groups[{decay_.of(parameter), parameter.updates, has_copy}];
      group.add(parameter);
      if (has_copy) copies.push_back(parameter.copy);
    }
    for (const auto& [key, members] : groups) {
      const auto& [group, copies] = members;
      th::call_for<0>("trainhost::adamw", group.values, group.gradients, group.exp_avgs,
                      group.exp_avg_sqs, update.device_scale, update.rate, betas_[0], betas_[1],
                      eps_, std::get<0>(key), std::get<1>(key), copies);
    }
  }

  void queue_plain_form(const th::Update& update) const {
    step_with(update, update.device_scale.call("reciprocal"),
              update.device_scale.call("isnan").call("to.dtype", th::Dtype{TH_F32}));
    for (const th::Trainable& parameter : update.parameters) {
      parameter.gradient.call("zero_");
      if (parameter.copy) parameter.copy.call("copy_", parameter.value);
    }
  }

  // All that one of the two forms leaves after a small example, in place of this update.
  th::Tensor example_result(th::Update update, auto queue) const {
    const auto wave = [](double frequency) {
      return th::call("linspace", 1, 100 * frequency, 301).call("sin_");
    };
    const th::Tensor copy = wave(1).call("to.dtype", th::Dtype{TH_BF16});
    const std::vector<th::Tensor> state{wave(1), wave(2), wave(3), wave(4).call("add_.Scalar", 2)};
    update.parameters = {{"", TH_ROLE_WEIGHT, state[0], state[1], {state[2], state[3]}, 3, copy}};
    update.rate = 0.5;
    update.device_scale = scalar(update, 0.5);
    (this->*queue)(update);
    const th::Tensor is_copied =
        copy.call("eq.Tensor", state[0].call("to.dtype", th::Dtype{TH_BF16}));
    return th::call("cat", std::vector{th::call("cat", state), is_copied});
  }

  bool check_kernel(const th::Update& update) const {
    const th::Tensor expected = example_result(update, &QueuingAdamW::queue_plain_form);
    std::string fault;
    try {
      const th::Tensor actual = example_result(update, &QueuingAdamW::queue_kernel);
      const double error = actual.call("sub_.Tensor", expected).call("abs_").call("max").item();
      if (error < 1e-4) return true;
      fault = "its error is " + std::to_string(error);
    } catch (const th::Error& error) {
      fault = error.what();
    }
    host_.warn(
        "the GPU's kernel for AdamW differs from its plain form, so the plain form is used, "
        "which is slower: " +
        fault.substr(0, fault.find('\n')));
    return false;
  }

  th::Host host_;
  // Unset until the kernel has been checked.
  std::optional<bool> uses_kernel_;
};

}  // namespace

TH_EXPORT(th::optimizer<QueuingAdamW>({
    .name = "adamw",
    .summary = "Adam with decoupled weight decay",
    .options = {AdamW::kBetas, AdamW::kEps, optimizers::WeightDecay::option("0.01")},
}))
