#include "models/components/attention.hpp"

#include <ATen/ops/cat.h>

#include "models/operations/tensors.hpp"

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
          .bias = spec.output_bias,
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
  if (spec.qk_norm) {
    query_norm_.emplace(scope / "query_norm", *spec.qk_norm, spec.heads.size);
    key_norm_.emplace(scope / "key_norm", *spec.qk_norm, spec.heads.size);
  }
  if (spec.position_bias) {
    position_bias_.emplace(scope / "position_bias", *spec.position_bias, spec.heads);
  }
}

at::Tensor Attention::with_qk_norms(const Operations& operations, const at::Tensor& qkv) const {
  if (!query_norm_ || !key_norm_) return qkv;
  const Heads& heads = spec_.heads;
  const auto by_head = [&](const Norm& norm, const at::Tensor& rows) {
    const at::Tensor vectors = upcast(rows).contiguous().view({-1, heads.size});
    return norm.forward(operations, vectors).view_as(rows).to(rows.scalar_type());
  };
  const std::vector<at::Tensor> parts =
      qkv.split_with_sizes({heads.width(), heads.kv_width(), heads.kv_width()}, 1);
  return at::cat({by_head(*query_norm_, parts[0]), by_head(*key_norm_, parts[1]), parts[2]}, 1);
}

Branch Attention::forward(ForwardPass& pass, const at::Tensor& input) const {
  const at::Tensor qkv = with_qk_norms(pass.operations(), qkv_.forward(pass, input));
  const at::Tensor bias = position_bias_ ? position_bias_->forward() : at::Tensor();
  if (!spec_.rotary) return {pass.self_attention(spec_, id_, qkv, bias), &out_};
  const Rotation rotation{*rope_cache_, pass.inputs().positions};
  return {pass.rotary_self_attention(spec_, id_, qkv, rotation, bias), &out_};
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
  const at::Tensor queries = query_.forward(pass, input);
  const auto project = [&](const Operations& operations) {
    return key_value_.forward(operations, source,
                              std::bind_front(&ForwardPass::source_dropout, &pass));
  };
  return {pass.cross_attention(spec_, id_, queries, project), &out_};
}

}  // namespace models
