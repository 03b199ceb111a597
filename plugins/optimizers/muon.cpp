// Muon: a matrix moves along its momentum, made nearly orthogonal. Embeddings, the head, biases and
// gains are left to AdamW.
#include <cmath>

#include "optimizers/adamw.hpp"

namespace {

using optimizers::AdamW;

bool is_matrix(th_role role, size_t rank) { return role == TH_ROLE_WEIGHT && rank == 2; }

// Newton-Schulz steps that bring every singular value near 1, with torch.optim's coefficients.
th::Tensor orthogonalize(const th::Tensor& matrix, int32_t steps) {
  const th::Shape shape = matrix.shape();
  if (shape[0] > shape[1]) return orthogonalize(matrix.call("t"), steps).call("t");
  th::Tensor x =
      matrix.call("div.Tensor", matrix.call("linalg_vector_norm").call("clamp_min", 1e-7));
  for (int32_t i = 0; i < steps; ++i) {
    const th::Tensor gram = x.call("mm", x.call("t"));
    const th::Tensor polynomial =
        gram.call("addmm", gram, gram, th::keyword("beta", -4.7750), th::keyword("alpha", 2.0315));
    x = x.call("addmm", polynomial, x, th::keyword("beta", 3.4445));
  }
  return x;
}

class Muon {
 public:
  explicit Muon(const th::Host& host)
      : momentum_(host.get<double>("momentum")),
        nesterov_(host.get<bool>("nesterov")),
        steps_(host.get<int32_t>("ns_steps")),
        matches_adamw_(host.get<std::string>("adjust_lr") == "match_rms_adamw"),
        adamw_share_(host.get<double>("adamw_lr_share")),
        decay_(host),
        adamw_(host) {}

  std::vector<th::Slot> declare(const th_parameter& parameter) const {
    if (!is_matrix(parameter.role, parameter.rank)) return adamw_.declare(parameter);
    return {{"momentum", th::shape_of(parameter)}};
  }

  void step(const th::Update& update) const {
    th::Update others = update;
    others.rate *= adamw_share_;
    others.parameters.clear();
    for (const th::Trainable& parameter : update.parameters) {
      if (is_matrix(parameter.role, parameter.value.shape().size())) {
        step_matrix(parameter, update);
      } else {
        others.parameters.push_back(parameter);
      }
    }
    adamw_.step(others);
  }

 private:
  void step_matrix(const th::Trainable& parameter, const th::Update& update) const {
    const th::Tensor gradient = parameter.gradient.call("mul_.Scalar", update.gradient_scale);
    th::Tensor direction = parameter.slots[0].call("lerp_.Scalar", gradient, 1 - momentum_);
    if (nesterov_) direction = gradient.call("lerp_.Scalar", direction, momentum_);
    const auto outputs = static_cast<double>(parameter.value.shape()[0]);
    const auto inputs = static_cast<double>(parameter.value.shape()[1]);
    const double adjustment = matches_adamw_ ? 0.2 * std::sqrt(std::max(outputs, inputs))
                                             : std::sqrt(std::max(1.0, outputs / inputs));
    decay_.apply(parameter, update.rate);
    parameter.value.call("add_.Tensor", orthogonalize(direction, steps_),
                         th::keyword("alpha", -update.rate * adjustment));
  }

  double momentum_;
  bool nesterov_;
  int32_t steps_;
  bool matches_adamw_;
  double adamw_share_;
  optimizers::WeightDecay decay_;
  AdamW adamw_;
};

}  // namespace

TH_EXPORT(th::optimizer<Muon>({
    .name = "muon",
    .summary = "Orthogonalised momentum for the layers' matrices, and AdamW for the rest",
    .options =
        {
            th::option("momentum", TH_OPTION_FLOAT, "0.95",
                       "How slowly a matrix's momentum follows its gradient", "[0, 1)",
                       TH_OPTION_MUTABLE),
            th::option("nesterov", TH_OPTION_BOOL, "true", "Nesterov's form of momentum", nullptr,
                       TH_OPTION_MUTABLE),
            th::option("ns_steps", TH_OPTION_INT, "5", "Newton-Schulz steps", "[1, 100)",
                       TH_OPTION_MUTABLE),
            th::option("adjust_lr", TH_OPTION_STRING, "'match_rms_adamw'",
                       "How a matrix's shape scales its rate; the default lets `lr` be AdamW's",
                       "match_rms_adamw|original", TH_OPTION_MUTABLE),
            th::option("adamw_lr_share", TH_OPTION_FLOAT, "1.0", "AdamW's rate is `lr` times this",
                       "[0, inf)", TH_OPTION_MUTABLE),
            AdamW::kBetas,
            AdamW::kEps,
            optimizers::WeightDecay::option("0.1"),
        },
}))
