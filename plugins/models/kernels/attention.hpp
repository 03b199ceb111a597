// Attention over packed sequences. A row holds all the heads of one token, side by side.
#pragma once

#include <span>
#include <vector>

#include "models/kernels/dropout.hpp"
#include "models/kernels/matrix.hpp"

namespace models {

struct Heads {
  int64_t count;
  // Each pair of keys and values serves count / kv_count neighbouring heads of queries.
  int64_t kv_count;
  int64_t size;
  // For dropout: the heads before these, which other ranks hold.
  int64_t first = 0;

  int64_t width() const { return count * size; }
  int64_t kv_width() const { return kv_count * size; }
};

struct TokenRange {
  int64_t first;
  int64_t count;
};

// Which queries see which keys.
struct Visibility {
  struct Group {
    TokenRange keys;
    std::vector<TokenRange> queries;
  };
  // They cover all keys and all queries, in order.
  std::vector<Group> groups;
  // If so, query i of a range sees only the keys up to i.
  bool causal = false;
};

// For each query, the rows of a cache that it sees.
using CacheRows = std::vector<std::vector<int32_t>>;

namespace kernels {

template <class Element>
struct AttentionOperands {
  View<Element> queries;
  // The keys of all heads, then the values.
  View<Element> keys_values;
};

// A weight's dropout channel is head * (keys in the group) + key.
void attend(const AttentionOperands<const float>& inputs, const Heads& heads,
            const Visibility& visibility, const Dropout& dropout, Matrix output);

// It works the weights out again, so the forward pass keeps nothing but its inputs.
void attend_backward(const AttentionOperands<const float>& inputs, const Heads& heads,
                     const Visibility& visibility, const Dropout& dropout,
                     ConstMatrix output_gradient, const AttentionOperands<float>& gradients);

void attend_cached(const AttentionOperands<const float>& inputs, const Heads& heads,
                   const CacheRows& seen, Matrix output);

}  // namespace kernels
}  // namespace models
