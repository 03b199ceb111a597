#include <ATen/Context.h>
#include <ATen/ops/cat.h>

#include "models/operations/gpu/column_sums.hpp"
#include "models/operations/gpu/launch.hpp"
#include "models/operations/gpu/operations.hpp"
#include "models/operations/tensors.hpp"
#include "models/operations/tile_batch.hpp"
#include "models/operations/tiled.hpp"

namespace models {
namespace {

// As gpu::kWidestPagedHead.
constexpr int64_t kWidestPagedHead = 1024;

// The queries, the keys and the values, each as [tokens, channels].
using QkvRows = std::vector<at::Tensor>;

QkvRows split_rows(const at::Tensor& projected, const Heads& heads) {
  return projected.split_with_sizes({heads.width(), heads.kv_width(), heads.kv_width()}, 1);
}

Qkv in_heads(const QkvRows& rows, const Heads& heads) {
  const auto split = [&](const at::Tensor& each) { return each.unflatten(1, {-1, heads.size}); };
  return {split(rows[0]), split(rows[1]), split(rows[2])};
}

at::Tensor rotate_and_join(const QkvRows& rows, const Heads& heads, const Rotation& rotation,
                           double sign) {
  at::Tensor joined = rows[0].new_empty({rows[0].size(0), heads.width() + 2 * heads.kv_width()});
  launch_kernel("rotate", rows[0], rows[1], rows[2], heads.size, rotation.rope_cache,
                rotation.positions, sign, joined);
  return joined;
}

at::Tensor join_with_column_sums(const QkvRows& rows) {
  at::Tensor joined = rows[0].new_empty({rows[0].size(0), rows[0].size(1) + 2 * rows[1].size(1)});
  launch_kernel("join", rows[0], rows[1], rows[2], joined, new_partial_sums(joined));
  return joined;
}

}  // namespace

at::Tensor GpuOperations::rotate(const at::Tensor& projected, const Heads& heads,
                                 const Rotation& rotation) const {
  if (!uses(GpuKernel::kRotary)) return PlainOperations::rotate(projected, heads, rotation);
  const auto rotated = [=](const at::Tensor& rows, double sign) {
    return rotate_and_join(split_rows(rows.detach(), heads), heads, rotation, sign);
  };
  return with_backward(rotated(projected, 1), {projected}, [=](const at::Tensor& grad_output) {
    return Gradients{rotated(grad_output, -1)};
  });
}

at::Tensor GpuOperations::attend_by_library(const Qkv& inputs, const Heads& heads,
                                            const Scoring& scoring, const PackedAttentionMask& mask,
                                            const Dropout& dropout) const {
  // The library's masks depend on how the tokens are batched. Ours do not.
  if (dropout && at::globalContext().deterministicAlgorithms()) return {};
  const std::optional<FlashAttention> flash = FlashAttention::choose(inputs.queries, scoring);
  if (!flash) return {};
  // The library counts heads from 0 on every tensor rank, so each needs other seeds.
  const Dropout own = Dropout(dropout).from_channel(heads.first);
  at::Tensor output;
  if (uses(GpuKernel::kCudnnAttention)) output = flash->attend_by_cudnn(inputs, mask, own);
  if (uses(GpuKernel::kPackedAttention) && !output.defined()) {
    output = flash->attend_packed(inputs, mask, own);
  }
  return output.defined() ? output.flatten(1) : output;
}

at::Tensor GpuOperations::attend_and_join(const at::Tensor& projected, const at::Tensor& values,
                                          const std::function<at::Tensor(const Gradients&)>& join,
                                          const Heads& heads, const Scoring& scoring,
                                          const std::shared_ptr<const PackedAttentionMask>& mask,
                                          const Dropout& dropout) const {
  QkvRows rows = split_rows(values, heads);
  for (at::Tensor& each : rows) each = each.tensor_data();  // Autograd need not track these views.
  rows = all_with_backward(std::move(rows), {projected},
                           [=](const Gradients& of_rows) { return Gradients{join(of_rows)}; });
  at::Tensor output = attend_by_library(in_heads(rows, heads), heads, scoring, *mask, dropout);
  if (output.defined()) return output;
  return PlainOperations::attend(at::cat(rows, 1), {}, heads, scoring, mask, dropout);
}

at::Tensor GpuOperations::attend(const at::Tensor& projected, const at::Tensor& keys_values,
                                 const Heads& heads, const Scoring& scoring,
                                 const std::shared_ptr<const PackedAttentionMask>& mask,
                                 const Dropout& dropout) const {
  const bool sums_bias = wants_gradient({projected}) && wants_column_sums(projected);
  if (uses(GpuKernel::kJoin) && sums_bias && !keys_values.defined()) {
    return attend_and_join(projected, projected.detach(), join_with_column_sums, heads, scoring,
                           mask, dropout);
  }
  const Qkv inputs = keys_values.defined()
                         ? split_qkv(projected, keys_values.to(projected.scalar_type()), heads)
                         : in_heads(split_rows(projected, heads), heads);
  at::Tensor output = attend_by_library(inputs, heads, scoring, *mask, dropout);
  if (output.defined()) return output;
  return PlainOperations::attend(projected, keys_values, heads, scoring, mask, dropout);
}

// The kernel that rotates the gradients back also joins them, which saves a pass.
at::Tensor GpuOperations::rotate_and_attend(const at::Tensor& projected, const Rotation& rotation,
                                            const Heads& heads, const Scoring& scoring,
                                            const std::shared_ptr<const PackedAttentionMask>& mask,
                                            const Dropout& dropout) const {
  if (!uses(GpuKernel::kRotary)) {
    return PlainOperations::rotate_and_attend(projected, rotation, heads, scoring, mask, dropout);
  }
  const auto join = [=](const Gradients& rows) {
    return rotate_and_join(rows, heads, rotation, -1);
  };
  return attend_and_join(projected, rotate(projected.detach(), heads, rotation), join, heads,
                         scoring, mask, dropout);
}

at::Tensor GpuOperations::attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                                        const Heads& heads, const Scoring& scoring,
                                        const SeenSlots& seen) const {
  if (!uses(GpuKernel::kPagedAttention) || heads.size > kWidestPagedHead) {
    return PlainOperations::attend_cached(projected, keys_values, heads, scoring, seen);
  }
  if (!seen.slots.defined()) {
    std::vector<int64_t> offsets{0};
    std::vector<int32_t> slots;
    for (const std::vector<int32_t>& row : seen.rows) {
      slots.insert(slots.end(), row.begin(), row.end());
      offsets.push_back(std::ssize(slots));
    }
    seen.slots = upload(slots, projected.device());
    seen.offsets = upload(offsets, projected.device());
  }
  at::Tensor output = projected.new_empty({projected.size(0), heads.width()});
  launch_kernel("attend_paged", projected.narrow(1, 0, heads.width()), keys_values, heads.size,
                seen.offsets, seen.slots, scoring.window, score_scale(heads, scoring),
                scoring.soft_cap, scoring.bias.defined() ? scoring.bias.contiguous() : scoring.bias,
                output);
  return output;
}

}  // namespace models
