#include "models/components/attention.hpp"

#include "models/components/positions.hpp"

namespace models {
namespace {

AttentionSpec with_local_heads(const Scope& scope, AttentionSpec spec) {
  spec.heads = scope.local_heads(spec.heads);
  return spec;
}

LinearSpec input_projection(const Scope& scope, const AttentionSpec& spec, th::Shape outputs) {
  return {.inputs = scope.model().width, .outputs = std::move(outputs), .bias = spec.bias};
}

LinearSpec output_projection(const Scope& scope, const AttentionSpec& spec) {
  return {.inputs = spec.heads.width(),
          .outputs = {scope.model().width},
          .bias = spec.bias,
          .role = LinearSpec::Role::kOutput};
}

}  // namespace

Attention::Attention(const Scope& scope, const AttentionSpec& spec)
    : spec_(with_local_heads(scope, spec)),
      id_(scope.id()),
      qkv_(scope / "qkv",
           input_projection(scope, spec,
                            {spec.heads.width(), spec.heads.kv_width(), spec.heads.kv_width()})),
      out_(scope / "out", output_projection(scope, spec)) {
  if (spec.rotary) rope_cache_ = rope_cache(scope, *spec.rotary);
}

Branch Attention::forward(ForwardPass& pass, const at::Tensor& input) const {
  const Operations& operations = pass.operations();
  at::Tensor qkv = qkv_.forward(operations, input);
  if (spec_.rotary)
    qkv = operations.rotate(qkv, spec_.heads, *rope_cache_, pass.inputs().positions);
  return {pass.self_attention(spec_, id_, qkv), &out_};
}

CrossAttention::CrossAttention(const Scope& scope, const AttentionSpec& spec)
    : spec_(with_local_heads(scope, spec)),
      id_(scope.id()),
      query_(scope / "query", input_projection(scope, spec, {spec.heads.width()})),
      key_value_(scope / "key_value",
                 input_projection(scope, spec, {spec.heads.kv_width(), spec.heads.kv_width()})),
      out_(scope / "out", output_projection(scope, spec)) {}

Branch CrossAttention::forward(ForwardPass& pass, const at::Tensor& input,
                               const at::Tensor& source) const {
  const at::Tensor queries = query_.forward(pass.operations(), input);
  const auto project = [&](const Operations& operations) {
    return key_value_.forward(operations, source);
  };
  return {pass.cross_attention(spec_, id_, queries, project), &out_};
}

}  // namespace models
