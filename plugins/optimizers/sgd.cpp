// Stochastic gradient descent, as torch.optim has it: decay is added to the gradient.
#include "optimizers/decay.hpp"

namespace {

class Sgd {
 public:
  static constexpr uint32_t kFlags = TH_OPTIMIZER_ELEMENTWISE;
  // These learning rates suit gradients that are clipped to the default norm of 1.
  static constexpr double kFineTuningRate = 1e-2;
  static constexpr double kAdapterRate = 1e-1;

  explicit Sgd(const th::Host& host)
      : momentum_(host.get<double>("momentum")),
        nesterov_(host.get<bool>("nesterov")),
        decay_(host) {
    if (nesterov_ && momentum_ == 0) throw th::OptionError("nesterov", "needs a momentum above 0");
  }

  std::vector<th::Slot> declare(const th_parameter& parameter) const {
    if (momentum_ == 0) return {};
    return {{"momentum", th::shape_of(parameter)}};
  }

  void step(const th::Update& update) const {
    for (const th::Trainable& parameter : update.parameters) {
      th::Tensor direction = parameter.gradient.call("mul_.Scalar", update.gradient_scale);
      if (decay_.of(parameter) > 0) add(direction, parameter.value, decay_.of(parameter));
      if (momentum_ > 0) {
        const th::Tensor& velocity = parameter.slots[0];
        add(velocity.call("mul_.Scalar", momentum_), direction, 1);
        direction = nesterov_ ? add(direction, velocity, momentum_) : velocity;
      }
      add(parameter.value, direction, -update.rate);
    }
  }

 private:
  static th::Tensor add(const th::Tensor& sum, const th::Tensor& addend, double scale) {
    return sum.call("add_.Tensor", addend, th::keyword("alpha", scale));
  }

  double momentum_;
  bool nesterov_;
  optimizers::WeightDecay decay_;
};

}  // namespace

TH_EXPORT(th::optimizer<Sgd>({
    .name = "sgd",
    .summary = "Stochastic gradient descent, with optional momentum",
    .options =
        {
            th::option("momentum", TH_OPTION_FLOAT, "0.0",
                       "The share of the velocity that a step keeps", "[0, 1)"),
            th::option("nesterov", TH_OPTION_BOOL, "false", "Nesterov's form of momentum", nullptr,
                       TH_OPTION_MUTABLE),
            optimizers::WeightDecay::option("0.0"),
        },
}))
