// Adafactor (Shazeer and Stern, 2018), as torch.optim has it: a matrix keeps only the row and
// column means of its second moment, and a step is relative to the size of the parameter.
#include <cmath>
#include <limits>

#include "optimizers/decay.hpp"

namespace {

constexpr double kEpsilon = std::numeric_limits<float>::epsilon();

// The result stays a tensor, since reading its value would synchronise with the device.
th::Tensor root_mean_square(const th::Tensor& tensor) {
  return tensor.call("linalg_vector_norm")
      .call("div.Scalar", std::sqrt(static_cast<double>(tensor.size())));
}

th::Tensor mean_along(const th::Tensor& tensor, int64_t axis) {
  return tensor.call("mean.dim", th::Shape{axis}, true);
}

class Adafactor {
 public:
  // Adafactor scales a step by the parameter's root mean square, and one of LoRA's two matrices
  // starts at zero, so adapters need a much higher learning rate.
  static constexpr double kFineTuningRate = 3e-4;
  static constexpr double kAdapterRate = 3e-2;

  explicit Adafactor(const th::Host& host)
      : beta2_decay_(host.get<double>("beta2_decay")),
        min_scale_(host.get<double>("min_scale")),
        clip_(host.get<double>("clip")),
        decay_(host) {}

  std::vector<th::Slot> declare(const th_parameter& parameter) const {
    if (parameter.rank < 2) return {{"variance", th::shape_of(parameter)}};
    th::Shape rows = th::shape_of(parameter);
    th::Shape columns = rows;
    rows[parameter.rank - 1] = 1;
    columns[parameter.rank - 2] = 1;
    return {{"row_variance", rows}, {"column_variance", columns}};
  }

  void step(const th::Update& update) const {
    for (const th::Trainable& parameter : update.parameters) {
      const double rate =
          std::min(update.rate, 1 / std::sqrt(static_cast<double>(parameter.updates)));
      const th::Tensor parameter_rms =
          root_mean_square(parameter.value).call("clamp_min", min_scale_);
      decay_.apply(parameter, update.rate);
      const th::Tensor gradient = parameter.gradient.call("mul_.Scalar", update.gradient_scale);
      const th::Tensor direction = update_second_moment(parameter, gradient.call("square"))
                                       .call("clamp_min", kEpsilon * kEpsilon)
                                       .call("rsqrt_")
                                       .call("mul_.Tensor", gradient);
      const th::Tensor excess =
          root_mean_square(direction).call("div.Scalar", clip_).call("clamp_min", 1.0);
      parameter.value.call("addcmul_", direction, parameter_rms.call("div.Tensor", excess),
                           th::keyword("value", -rate));
    }
  }

 private:
  // Updates the running averages, and returns the estimate of the second moment.
  th::Tensor update_second_moment(const th::Trainable& parameter, const th::Tensor& squares) const {
    const double one_minus_beta2 = std::pow(static_cast<double>(parameter.updates), beta2_decay_);
    if (parameter.slots.size() == 1)
      return parameter.slots[0].call("lerp_.Scalar", squares, one_minus_beta2);
    const th::Tensor rows =
        parameter.slots[0].call("lerp_.Scalar", mean_along(squares, -1), one_minus_beta2);
    const th::Tensor columns =
        parameter.slots[1].call("lerp_.Scalar", mean_along(squares, -2), one_minus_beta2);
    return rows.call("div.Tensor", mean_along(rows, -2).call("clamp_min", kEpsilon))
        .call("mul.Tensor", columns);
  }

  double beta2_decay_;
  double min_scale_;
  double clip_;
  optimizers::WeightDecay decay_;
};

}  // namespace

TH_EXPORT(th::optimizer<Adafactor>({
    .name = "adafactor",
    .summary = "Adaptive steps with little state; `lr` is relative to a parameter's size: try 0.01",
    .options =
        {
            th::option("beta2_decay", TH_OPTION_FLOAT, "-0.8",
                       "Update t has the share t to this power in the second moment", "(-inf, 0]",
                       TH_OPTION_MUTABLE),
            th::option("min_scale", TH_OPTION_FLOAT, "1e-3",
                       "A parameter counts as at least this large, so that zeros can move",
                       "[0, inf)", TH_OPTION_MUTABLE),
            th::option("clip", TH_OPTION_FLOAT, "1.0",
                       "The largest root mean square of an update, before the rate", "[1, inf)",
                       TH_OPTION_MUTABLE),
            optimizers::WeightDecay::option("0.0"),
        },
}))
