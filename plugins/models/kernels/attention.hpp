// Attention over packed sequences. A row holds all the heads of one token, side by side.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/kernels/dropout.hpp"
#include "models/kernels/matrix.hpp"

namespace models {

struct Heads {
  int64_t count;
  // Grouped-query attention: each KV head serves count / kv_count neighbouring query heads.
  int64_t kv_count;
  int64_t size;
  // Under tensor parallelism, the index of this rank's first head. Dropout masks depend on it.
  int64_t first = 0;

  int64_t width() const { return count * size; }
  int64_t kv_width() const { return kv_count * size; }
};

// How the dot products of a query with the keys become the scores that the softmax takes.
struct ScoreSpec {
  // By default, one over the square root of the head size.
  std::optional<double> scale{};
  // If above 0, a scaled product x becomes soft_cap * tanh(x / soft_cap).
  double soft_cap = 0;
  // If above 0, a causal query sees only this many keys: its own and those just before it.
  int64_t window = 0;

  // The index of the first key that the query with this index sees.
  int64_t first_key(int64_t query) const {
    return window > 0 ? std::max<int64_t>(query + 1 - window, 0) : 0;
  }
};

struct TokenRange {
  int64_t first;
  int64_t count;
};

// Which queries see which keys.
struct AttentionMask {
  struct Group {
    TokenRange keys;
    std::vector<TokenRange> queries;
  };
  // The groups cover all keys and all queries, in order.
  std::vector<Group> groups;
  // In a causal mask, a range's last query sees all the keys, and each earlier one sees one fewer.
  bool causal = false;
};

// For each query, the rows of the KV cache that it attends to.
using CacheSlots = std::vector<std::vector<int32_t>>;

namespace kernels {

template <class Element>
struct AttentionOperands {
  View<Element> queries;
  // The keys of all heads, then the values.
  View<Element> keys_values;
  // Optional. A relative position bias, as in Scoring.
  View<Element> bias;
};

// An attention weight's dropout channel is head * (keys in the group) + key.
void attend(const AttentionOperands<const float>& inputs, const Heads& heads, const ScoreSpec& spec,
            const AttentionMask& mask, const Dropout& dropout, Matrix output);

// Recomputes the attention weights, so the forward pass has to save only its inputs.
void attend_backward(const AttentionOperands<const float>& inputs, const Heads& heads,
                     const ScoreSpec& spec, const AttentionMask& mask, const Dropout& dropout,
                     ConstMatrix output_gradient, const AttentionOperands<float>& gradients);

// With a window or a bias, each query belongs to the last token in its slots.
void attend_cached(const AttentionOperands<const float>& inputs, const Heads& heads,
                   const ScoreSpec& spec, const CacheSlots& seen, Matrix output);

}  // namespace kernels
}  // namespace models
