#include "models/components/mlp.hpp"

namespace models {
namespace {

LinearSpec up_projection(const Scope& scope, const MlpSpec& spec) {
  return {.inputs = scope.model().width,
          .outputs = th::Shape(spec.is_gated() ? 2 : 1, spec.hidden_size),
          .bias = spec.bias};
}

LinearSpec down_projection(const Scope& scope, const MlpSpec& spec) {
  const int64_t width = scope.model().width;
  LinearSpec down{.inputs = spec.hidden_size,
                  .outputs = {width},
                  .bias = spec.bias,
                  .role = LinearSpec::Role::kOutput};
  // The scheme `neox` scales the down projection by depth only in a gated MLP.
  const InitSpec& init = scope.model().init;
  if (init.scheme == InitSpec::Scheme::kNeox && !spec.is_gated() && !init.zero_outputs) {
    down.init = scope.matrix_init(width, spec.hidden_size);
  }
  return down;
}

}  // namespace

Mlp::Mlp(const Scope& scope, const MlpSpec& spec)
    : spec_(spec),
      id_(scope.id()),
      first_channel_(scope.shard_start(spec.hidden_size)),
      up_(scope / "up", up_projection(scope, spec)),
      down_(scope / "down", down_projection(scope, spec)) {}

Branch Mlp::forward(ForwardPass& pass, const at::Tensor& input) const {
  const Operations& operations = pass.operations();
  const at::Tensor hidden = operations.activate(up_.forward(pass, input), spec_.activation);
  const Dropout dropout = pass.dropout(spec_.dropout, id_).from_channel(first_channel_);
  return {operations.local().drop(hidden, dropout), &down_};
}

}  // namespace models
