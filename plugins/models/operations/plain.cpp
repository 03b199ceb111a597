#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/tensor.h>

#include <cmath>
#include <limits>

#include "models/operations/operations.hpp"

namespace models {
namespace {

std::optional<at::Tensor> optional(const at::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

// The 32-bit hash of dropout.hpp, in the low half of int64 elements.
at::Tensor dropout_mask(const Dropout& dropout, TokenRange tokens, int64_t channels,
                        const at::Tensor& like) {
  constexpr int64_t kLowHalf = 0xffffffff;
  const auto times = [](const at::Tensor& bits, uint32_t factor) {
    // The signed factor gives the same low half, and cannot overflow.
    return (bits * static_cast<int32_t>(factor)).bitwise_and(kLowHalf);
  };
  const auto fold = [](const at::Tensor& bits, int step) {
    return bits.bitwise_xor(bits.bitwise_right_shift(Dropout::kShifts[step]));
  };
  const auto first = dropout.seeds.begin() + tokens.first;
  const at::TensorOptions integers = like.options().dtype(at::kLong);
  const at::Tensor seeds = at::tensor(std::vector<int64_t>(first, first + tokens.count), integers);
  at::Tensor bits =
      seeds.unsqueeze(1) + times(at::arange(channels, integers), Dropout::kChannelStep);
  bits = times(fold(bits.bitwise_and(kLowHalf), 0), Dropout::kMultipliers[0]);
  bits = fold(times(fold(bits, 1), Dropout::kMultipliers[1]), 2);
  return (bits >= int64_t{dropout.threshold()}).to(like.scalar_type()) * dropout.scale();
}

// [tokens, count * size] as [heads.count, tokens, size], with grouped heads repeated.
at::Tensor split_heads(const at::Tensor& rows, const Heads& heads) {
  const at::Tensor split = rows.unflatten(1, {-1, heads.size}).transpose(0, 1);
  return split.repeat_interleave(heads.count / split.size(0), 0);
}

// One sequence of queries, whose first is `token` in the pack.
at::Tensor attend_sequence(const at::Tensor& queries, const at::Tensor& keys_values,
                           const Heads& heads, bool causal, const Dropout& dropout = {},
                           int64_t token = 0) {
  const at::Tensor q = split_heads(queries.narrow(1, 0, heads.width()), heads);
  const at::Tensor k = split_heads(keys_values.narrow(1, 0, heads.kv_width()), heads);
  const at::Tensor v = split_heads(keys_values.slice(1, heads.kv_width()), heads);
  at::Tensor mixed;
  if (dropout) {
    at::Tensor scores = q.matmul(k.transpose(1, 2)) / std::sqrt(static_cast<double>(heads.size));
    if (causal) {
      const at::Tensor later = scores.new_ones(scores.sizes(), at::kBool).triu(1);
      scores = scores.masked_fill(later, -std::numeric_limits<double>::infinity());
    }
    const at::Tensor mask = dropout_mask(dropout, {token, q.size(1)}, heads.count * k.size(1), q);
    mixed = (scores.softmax(2) * mask.unflatten(1, {heads.count, -1}).transpose(0, 1)).matmul(v);
  } else {
    mixed = at::scaled_dot_product_attention(q.unsqueeze(0), k.unsqueeze(0), v.unsqueeze(0), {}, 0,
                                             causal)
                .squeeze(0);
  }
  return mixed.transpose(0, 1).flatten(1);
}

class PlainOperations : public Operations {
 public:
  at::Tensor embed(const std::vector<Lookup>& lookups) const override {
    at::Tensor sum;
    for (const auto& [table, indices, scale] : lookups) {
      const at::Tensor rows = at::embedding(table, indices) * scale;
      sum = sum.defined() ? sum + rows : rows;
    }
    return sum;
  }

  at::Tensor linear(const at::Tensor& input, const Affine& map) const override {
    return at::linear(input, map.weight, optional(map.bias));
  }

  at::Tensor add_linear(const at::Tensor& residual, const at::Tensor& input, const Affine& map,
                        const Dropout& dropout) const override {
    return residual + drop(linear(input, map), dropout);
  }

  at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const override {
    if (!dropout) return input;
    return input * dropout_mask(dropout, {0, input.size(0)}, input.size(1), input);
  }

  at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                       const NormForm& form) const override {
    if (form.centred) {
      return at::layer_norm(input, input.size(1), affine.weight, optional(affine.bias),
                            form.epsilon);
    }
    const at::Tensor scaled = at::rms_norm(input, input.size(1), affine.weight, form.epsilon);
    return affine.bias.defined() ? scaled + affine.bias : scaled;
  }

  at::Tensor activate(const at::Tensor& input, Activation activation) const override {
    if (activation == Activation::kRelu) return input.relu();
    if (activation == Activation::kSwiglu) {
      const std::vector<at::Tensor> halves = input.chunk(2, 1);
      return at::silu(halves[0]) * halves[1];
    }
    return at::gelu(input, activation == Activation::kGeluTanh ? "tanh" : "none");
  }

  at::Tensor rotate(const at::Tensor& projected, const Heads& heads, const at::Tensor& turns,
                    const at::Tensor& positions) const override {
    const int64_t turned = heads.width() + heads.kv_width();
    const int64_t pairs = turns.size(1) / 2;
    const std::vector<at::Tensor> turn =
        turns.index_select(0, positions).to(projected.scalar_type()).unsqueeze(1).chunk(2, 2);
    const std::vector<at::Tensor> parts =
        projected.narrow(1, 0, turned)
            .unflatten(1, {-1, heads.size})
            .split_with_sizes({pairs, pairs, heads.size - 2 * pairs}, 2);
    const at::Tensor x = parts[0] * turn[0] - parts[1] * turn[1];
    const at::Tensor y = parts[1] * turn[0] + parts[0] * turn[1];
    return at::cat({at::cat({x, y, parts[2]}, 2).flatten(1), projected.slice(1, turned)}, 1);
  }

  at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values, const Heads& heads,
                    const std::shared_ptr<const Visibility>& visibility,
                    const Dropout& dropout) const override {
    // Splitting, unlike taking each range alone, costs one full-size gradient in all.
    std::vector<int64_t> query_counts;
    std::vector<int64_t> key_counts;
    for (const Visibility::Group& group : visibility->groups) {
      key_counts.push_back(group.keys.count);
      for (const TokenRange& range : group.queries) query_counts.push_back(range.count);
    }
    const std::vector<at::Tensor> queries = projected.split_with_sizes(query_counts);
    const std::vector<at::Tensor> keys =
        (keys_values.defined() ? keys_values : projected.slice(1, heads.width()))
            .split_with_sizes(key_counts);
    std::vector<at::Tensor> mixed;
    for (size_t group = 0; group < keys.size(); ++group) {
      for (const TokenRange& range : visibility->groups[group].queries) {
        mixed.push_back(attend_sequence(queries[mixed.size()], keys[group], heads,
                                        visibility->causal, dropout, range.first));
      }
    }
    return at::cat(mixed);
  }

  at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                           const Heads& heads, const CacheRows& seen) const override {
    std::vector<at::Tensor> mixed;
    for (int64_t row = 0; row < std::ssize(seen); ++row) {
      const at::Tensor tokens = at::tensor(seen[row], projected.options().dtype(at::kInt));
      mixed.push_back(attend_sequence(projected.narrow(0, row, 1),
                                      keys_values.index_select(0, tokens), heads, false));
    }
    return at::cat(mixed);
  }

  at::Tensor log_probs(const at::Tensor& hidden, const Affine& head,
                       const at::Tensor& labels) const override {
    return -at::cross_entropy_loss(logits(hidden, head), labels, {}, at::Reduction::None);
  }

  at::Tensor loss(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
                  double smoothing, double scale) const override {
    return scale * at::cross_entropy_loss(logits(hidden, head), labels, {}, at::Reduction::Sum, -1,
                                          smoothing);
  }

 private:
  // A softmax in 16 bits would lose the small probabilities.
  at::Tensor logits(const at::Tensor& hidden, const Affine& head) const {
    const at::Tensor scores = linear(hidden, head);
    return scores.to(c10::promoteTypes(scores.scalar_type(), at::kFloat));
  }
};

}  // namespace

const Operations& plain_operations() {
  static const PlainOperations operations;
  return operations;
}

}  // namespace models
