// An optimizer updates parameters in place. This one is RMSProp: it divides each gradient by the
// root of its mean square.
#include <trainhost/optimizer.hpp>

namespace {

class Optimizer {
 public:
  // No element's update needs another's, so the host may pass shards of the parameters.
  static constexpr uint32_t kFlags = TH_OPTIMIZER_ELEMENTWISE;

  explicit Optimizer(const th::Host& host) : decay_(host.get<double>("decay")) {}

  // The host allocates and saves the state.
  std::vector<th::Slot> declare(const th_parameter& parameter) const {
    return {{"mean_square", th::shape_of(parameter)}};
  }

  // Operators have the names that they have in PyTorch's torch.ops.aten.
  void step(const th::Update& update) const {
    for (const th::Trainable& parameter : update.parameters) {
      const th::Tensor gradient = parameter.gradient.call("mul_.Scalar", update.gradient_scale);
      const th::Tensor& mean_square = parameter.slots[0];
      mean_square.call("lerp_.Scalar", gradient.call("square"), 1 - decay_);
      const th::Tensor root = mean_square.call("sqrt").call("add_.Scalar", 1e-8);
      parameter.value.call("addcdiv_", gradient, root, th::keyword("value", -update.rate));
    }
  }

 private:
  double decay_;
};

}  // namespace

TH_EXPORT(th::optimizer<Optimizer>({
    .name = "@NAME@",
    .summary = "RMSProp",
    .options = {th::option("decay", TH_OPTION_FLOAT, "0.9", "Of the mean square", "[0, 1)")},
}))
