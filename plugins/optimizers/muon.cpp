// Muon: a matrix moves along its momentum, made nearly orthogonal. Embeddings, the head, biases and
// gains are left to AdamW.
#include <cmath>

#include "optimizers/adamw.hpp"
#include "optimizers/newton_schulz.hpp"

namespace {

using optimizers::AdamW;

bool is_matrix(th_role role, size_t rank) { return role == TH_ROLE_WEIGHT && rank == 2; }

th::Tensor as_wide(const th::Tensor& matrix) {
  const th::Shape shape = matrix.shape();
  return shape[0] > shape[1] ? matrix.call("t") : matrix;
}

// Small matrices of one shape are orthogonalised together, up to so many elements at a time.
constexpr int64_t kBatchElements = int64_t{1} << 24U;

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
    std::map<th::Shape, std::vector<th::Trainable>> batches;
    for (const th::Trainable& parameter : update.parameters) {
      const th::Shape shape = parameter.value.shape();
      if (!is_matrix(parameter.role, shape.size())) {
        others.parameters.push_back(parameter);
        continue;
      }
      auto& batch = batches[{std::min(shape[0], shape[1]), std::max(shape[0], shape[1])}];
      batch.push_back(parameter);
      if (std::ssize(batch) * parameter.value.size() >= kBatchElements) {
        step_matrices(std::exchange(batch, {}), update);
      }
    }
    for (const auto& [shape, batch] : batches) step_matrices(batch, update);
    adamw_.step(others);
  }

 private:
  // Updates the momentum, and returns what is to be orthogonalised.
  th::Tensor direction_of(const th::Trainable& parameter, double gradient_scale) const {
    const th::Tensor gradient = parameter.gradient.call("mul_.Scalar", gradient_scale);
    const th::Tensor momentum = parameter.slots[0].call("lerp_.Scalar", gradient, 1 - momentum_);
    return nesterov_ ? gradient.call("lerp_.Scalar", momentum, momentum_) : momentum;
  }

  double rate_factor(const th::Shape& shape) const {
    const auto outputs = static_cast<double>(shape[0]);
    const auto inputs = static_cast<double>(shape[1]);
    return matches_adamw_ ? 0.2 * std::sqrt(std::max(outputs, inputs))
                          : std::sqrt(std::max(1.0, outputs / inputs));
  }

  // The matrices have one shape, or its transpose.
  void step_matrices(const std::vector<th::Trainable>& batch, const th::Update& update) const {
    if (batch.empty()) return;
    std::vector<th::Tensor> directions;
    directions.reserve(batch.size());
    for (const th::Trainable& parameter : batch) {
      directions.push_back(as_wide(direction_of(parameter, update.gradient_scale)));
    }
    const th::Tensor steps = optimizers::orthogonalize(th::call("stack", directions), steps_);
    for (int64_t i = 0; const th::Trainable& parameter : batch) {
      decay_.apply(parameter, update.rate);
      as_wide(parameter.value)
          .call("add_.Tensor", steps.call("select.int", 0, i++),
                th::keyword("alpha", -update.rate * rate_factor(parameter.value.shape())));
    }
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
