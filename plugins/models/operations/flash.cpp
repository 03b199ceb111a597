// Later versions of LibTorch append optional arguments to these operators, so the calls give only
// the leading ones.
#include "models/operations/flash.hpp"

#include <ATen/Context.h>
#include <ATen/SDPBackend.h>
#include <ATen/ops/_efficient_attention_backward.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_backward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_fused_sdp_choice.h>
#include <ATen/ops/_scaled_dot_product_cudnn_attention.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu_backward.h>
#include <ATen/ops/constant_pad_nd.h>
#include <trainhost/random.h>

#include <cmath>
#include <limits>

namespace models {
namespace {

constexpr double kNoDropout = 0;
constexpr std::nullopt_t kNone = std::nullopt;

// The efficient kernel's `custom_mask_type`.
int64_t mask_type(bool causal) { return causal ? 1 : 0; }

// A batch of one: token-major for CUDA's kernels, and head-major for the CPU's. Every kernel
// returns its logsumexp head-major.
at::Tensor by_token(const at::Tensor& tensor) { return tensor.unsqueeze(0); }
at::Tensor by_head(const at::Tensor& tensor) { return tensor.transpose(0, 1).unsqueeze(0); }
at::Tensor from_heads(const at::Tensor& tensor) { return tensor.squeeze(0).transpose(0, 1); }

// Whether the sequences form a batch, whose shape a CUDA graph may keep.
bool is_uniform(const PackedAttentionMask& mask) {
  const auto lengths = [](const AttentionMask::Group& group) {
    return std::pair(group.queries.at(0).count, group.keys.count);
  };
  return mask.length_bound == 0 && std::ranges::count(mask.groups, lengths(mask.groups.at(0)),
                                                      lengths) == std::ssize(mask.groups);
}

// [sequences, tokens, heads, size]
Qkv as_batch(const Qkv& inputs, const PackedAttentionMask& mask) {
  const auto batched = [&](const at::Tensor& tensor) {
    return tensor.unflatten(0, {std::ssize(mask.groups), -1});
  };
  return {batched(inputs.queries), batched(inputs.keys), batched(inputs.values)};
}

// Makes the next kernel's mask a function of our seeds, so that recomputing and resuming repeat it.
// Returns the rate.
double seeded_rate(const Dropout& dropout, at::Device device) {
  if (!dropout) return kNoDropout;
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(th_random(dropout.seeds.front(), dropout.seeds.back()));
  return dropout.rate;
}

}  // namespace

Qkv Qkv::with_repeated_kv() const {
  const int64_t group_size = queries.size(1) / keys.size(1);
  if (group_size == 1) return *this;
  return {queries, keys.repeat_interleave(group_size, 1), values.repeat_interleave(group_size, 1)};
}

std::optional<FlashAttention> FlashAttention::choose(const at::Tensor& queries,
                                                     const Scoring& scoring) {
  if (scoring.soft_cap > 0 || scoring.bias.defined()) return std::nullopt;
  if (queries.is_cpu()) return FlashAttention(Kernel::kCpu, scoring);
  if (!queries.is_cuda() || !is_trusted_on_gpus_ || !suits_gpus(queries.size(2)))
    return std::nullopt;
  // LibTorch knows which GPUs, dtypes and sizes each kernel takes. Where cuDNN's runs, flash does.
  const at::Tensor sample = by_head(queries);
  switch (static_cast<at::SDPBackend>(at::_fused_sdp_choice(sample, sample, sample))) {
    case at::SDPBackend::flash_attention:
    case at::SDPBackend::cudnn_attention:
      return FlashAttention(Kernel::kCudaFlash, scoring);
    case at::SDPBackend::efficient_attention:
      return FlashAttention(Kernel::kCudaEfficient, scoring);
    default:
      return std::nullopt;
  }
}

at::Tensor FlashAttention::attend_packed(const Qkv& inputs, const PackedAttentionMask& mask,
                                         const Dropout& dropout) const {
  if (kernel_ == Kernel::kCpu || !mask.query_offsets.defined()) return {};
  const at::Device device = inputs.queries.device();
  int64_t most_queries = mask.length_bound;
  int64_t most_keys = mask.length_bound;
  for (const AttentionMask::Group& group : mask.groups) {
    most_queries = std::max(most_queries, group.queries.at(0).count);
    most_keys = std::max(most_keys, group.keys.count);
  }
  const bool slides = spec_.first_key(most_keys - 1) > 0;
  if (kernel_ == Kernel::kCudaFlash) {
    const auto margin = [&](int64_t keys) { return slides ? std::optional(keys) : kNone; };
    // With one query per sequence, the kernel would rearrange grouped heads and their logsumexp.
    const auto [q, k, v] = most_queries == 1 ? inputs.with_repeated_kv() : inputs;
    return std::get<0>(at::_flash_attention_forward(
        q, k, v, mask.query_offsets, mask.key_offsets, most_queries, most_keys,
        seeded_rate(dropout, device), mask.causal, /*return_debug_mask=*/false, spec_.scale,
        /*window_size_left=*/margin(spec_.window - 1), /*window_size_right=*/margin(0)));
  }
  // PyTorch itself uses the efficient kernel's dropout only on a batch of one length.
  if (slides || (dropout && !is_uniform(mask))) return {};
  if (dropout) {
    const auto [q, k, v] = as_batch(inputs.with_repeated_kv(), mask);
    return std::get<0>(at::_efficient_attention_forward(q, k, v, /*bias=*/kNone, kNone, kNone,
                                                        kNone, kNone, seeded_rate(dropout, device),
                                                        mask_type(mask.causal),
                                                        wants_gradient({q, k, v}), spec_.scale))
        .flatten(0, 1);
  }
  const auto [q, k, v] = inputs.with_repeated_kv();
  return std::get<0>(at::_efficient_attention_forward(
                         by_token(q), by_token(k), by_token(v), /*bias=*/kNone, mask.query_offsets,
                         mask.key_offsets, most_queries, most_keys, kNoDropout,
                         mask_type(mask.causal), wants_gradient({q, k, v}), spec_.scale))
      .squeeze(0);
}

at::Tensor FlashAttention::attend_by_cudnn(const Qkv& inputs, const PackedAttentionMask& mask,
                                           const Dropout& dropout) const {
  if (kernel_ != Kernel::kCudaFlash || !mask.query_offsets.defined() || !is_uniform(mask))
    return {};
  const Qkv batch = as_batch(inputs, mask);
  const at::Tensor q = batch.queries.transpose(1, 2);
  const at::Tensor k = batch.keys.transpose(1, 2);
  const at::Tensor v = batch.values.transpose(1, 2);
  // cuDNN compiles a kernel for each new shape, so it gets only the lengths that people choose.
  const bool is_round = q.size(2) % kCudnnLengthUnit == 0 && k.size(2) % kCudnnLengthUnit == 0;
  // Some of its kernels round the rate of dropout to sixteenths.
  const bool is_rate_exact = std::fmod(dropout.rate * 16, 1) == 0;
  if (!is_round || !is_rate_exact || spec_.first_key(k.size(2) - 1) > 0) return {};
  const int64_t choice = at::_fused_sdp_choice(q, k, v, /*attn_mask=*/kNone, dropout.rate,
                                               mask.causal, spec_.scale, /*enable_gqa=*/true);
  if (static_cast<at::SDPBackend>(choice) != at::SDPBackend::cudnn_attention) return {};
  return std::get<0>(at::_scaled_dot_product_cudnn_attention(
                         q, k, v, /*attn_bias=*/kNone, wants_gradient({q, k, v}),
                         seeded_rate(dropout, q.device()), mask.causal,
                         /*return_debug_mask=*/false, spec_.scale))
      .transpose(1, 2)
      .flatten(0, 1);
}

AttentionOutput FlashAttention::attend(const Qkv& inputs, bool causal) const {
  const auto& [q, k, v] = inputs;
  if (kernel_ == Kernel::kCpu) {
    const auto [output, logsumexp] = at::_scaled_dot_product_flash_attention_for_cpu(
        by_head(q), by_head(k), by_head(v), kNoDropout, causal, /*attn_mask=*/kNone, spec_.scale);
    return {from_heads(output), from_heads(logsumexp)};
  }
  // The efficient kernel pads its logsumexp.
  const auto output_of = [rows = q.size(0)](const auto& results) {
    return AttentionOutput{std::get<0>(results).squeeze(0),
                           from_heads(std::get<1>(results)).narrow(0, 0, rows)};
  };
  if (kernel_ == Kernel::kCudaFlash) {
    return output_of(at::_flash_attention_forward(by_token(q), by_token(k), by_token(v), kNone,
                                                  kNone, q.size(0), k.size(0), kNoDropout, causal,
                                                  /*return_debug_mask=*/false, spec_.scale));
  }
  return output_of(at::_efficient_attention_forward(
      by_token(q), by_token(k), by_token(v), /*bias=*/kNone, kNone, kNone, kNone, kNone, kNoDropout,
      mask_type(causal), /*compute_log_sumexp=*/true, spec_.scale));
}

Qkv FlashAttention::attend_backward(const Qkv& inputs, bool causal, const AttentionOutput& whole,
                                    const at::Tensor& grad_output) const {
  const auto& [q, k, v] = inputs;
  const at::Tensor logsumexp = by_head(whole.logsumexp);
  if (kernel_ == Kernel::kCpu) {
    const auto [queries, keys, values] = at::_scaled_dot_product_flash_attention_for_cpu_backward(
        by_head(grad_output), by_head(q), by_head(k), by_head(v), by_head(whole.output), logsumexp,
        kNoDropout, causal, /*attn_mask=*/kNone, spec_.scale);
    return {from_heads(queries), from_heads(keys), from_heads(values)};
  }
  const auto gradients_of = [](const auto& results) {
    return Qkv{std::get<0>(results).squeeze(0), std::get<1>(results).squeeze(0),
               std::get<2>(results).squeeze(0)};
  };
  // Without dropout, the kernels do not read the generator's state.
  const at::Tensor state = q.new_empty({2}, at::kUInt64);
  if (kernel_ == Kernel::kCudaFlash) {
    return gradients_of(at::_flash_attention_backward(
        by_token(grad_output), by_token(q), by_token(k), by_token(v), by_token(whole.output),
        logsumexp.contiguous(), /*cum_seq_q=*/{}, /*cum_seq_k=*/{}, q.size(0), k.size(0),
        kNoDropout, causal, state, state, spec_.scale));
  }
  const at::Tensor padded =
      at::constant_pad_nd(logsumexp, {0, kernels::round_up(q.size(0), 32) - q.size(0)},
                          std::numeric_limits<double>::infinity());
  return gradients_of(at::_efficient_attention_backward(
      by_token(grad_output), by_token(q), by_token(k), by_token(v), /*bias=*/kNone,
      by_token(whole.output), kNone, kNone, q.size(0), k.size(0),
      padded.clone(at::MemoryFormat::Contiguous), kNoDropout, state, state, mask_type(causal),
      /*bias_requires_grad=*/false, spec_.scale));
}

}  // namespace models
