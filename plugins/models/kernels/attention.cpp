// A thread takes one KV head of one sequence, and processes its queries in blocks. It holds the
// attention weights of one block only, so memory is linear in the length.
#include "models/kernels/attention.hpp"

#include <cmath>

#include "models/kernels/layout.hpp"
#include "models/kernels/parallel.hpp"
#include "models/kernels/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/attention.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kQueriesInBlock = 48;

float score_scale(const Heads& heads) { return 1 / std::sqrt(static_cast<float>(heads.size)); }

HWY_INLINE void softmax(float* row, int64_t columns, float scale) {
  const Vector share = all(1 / exponentiate(row, columns, maximum_of(row, columns), scale));
  for_vectors(columns, [&](auto at) HWY_ATTR { at.store(at.load(row) * share, row); });
}

// Some queries of one head.
struct Block {
  int64_t head;
  TokenRange tokens;
  // The number of keys that the block's first query sees, and that its last query sees.
  int64_t fewest_keys;
  int64_t most_keys;

  int64_t keys_seen_by(int64_t row) const { return std::min(fewest_keys + row, most_keys); }
};

// One head of keys and values of one group.
class KeyHead {
 public:
  KeyHead(const Heads& heads, const AttentionMask& mask, int64_t item)
      : heads_(heads),
        group_(&mask.groups[item / heads.kv_count]),
        index_(item % heads.kv_count),
        causal_(mask.causal) {}

  template <class Element>
  View<Element> keys(View<Element> keys_values) const {
    return part(keys_values, group_->keys, index_);
  }
  template <class Element>
  View<Element> values(View<Element> keys_values) const {
    return part(keys_values, group_->keys, heads_.kv_count + index_);
  }
  template <class Element>
  View<Element> of(View<Element> queries, const Block& block) const {
    return part(queries, block.tokens, block.head);
  }

  template <class Visit>
  void for_each_block(const Visit& visit) const {
    const int64_t group_size = heads_.count / heads_.kv_count;
    for (int64_t head = index_ * group_size; head < (index_ + 1) * group_size; ++head) {
      for (const TokenRange& queries : group_->queries) {
        for (int64_t top = 0; top < queries.count; top += kQueriesInBlock) {
          const int64_t rows = std::min(kQueriesInBlock, queries.count - top);
          visit(Block{.head = head,
                      .tokens = {queries.first + top, rows},
                      .fewest_keys = causal_ ? top + 1 : group_->keys.count,
                      .most_keys = causal_ ? top + rows : group_->keys.count});
        }
      }
    }
  }

  DropoutMask dropout_mask(const Dropout& dropout, const Block& block, int64_t row) const {
    return {dropout, block.tokens.first + row, (heads_.first + block.head) * group_->keys.count};
  }

 private:
  template <class Element>
  View<Element> part(View<Element> whole, TokenRange tokens, int64_t head) const {
    return whole.row_range(tokens.first, tokens.count)
        .column_range(head * heads_.size, heads_.size);
  }

  Heads heads_;
  const AttentionMask::Group* group_;
  int64_t index_;
  bool causal_;
};

// The dot products of a block's rows with the keys, or the values, that it sees.
class DotProducts {
 public:
  void set_keys(ConstMatrix keys) {
    // An odd number of vectors keeps the rows in different sets of the cache.
    columns_ = column_memory_.matrix(keys.columns, (divide_up(keys.rows, kLanes) | 1) * kLanes);
    copy(keys.transposed(), columns_.column_range(0, keys.rows));
  }

  Matrix with(ConstMatrix rows, const Block& block) {
    const Matrix products = product_memory_.matrix(kQueriesInBlock, columns_.columns)
                                .row_range(0, rows.rows)
                                .column_range(0, round_up(block.most_keys, kLanes));
    matmul_small(rows, columns_, products);
    return products.column_range(0, block.most_keys);
  }

 private:
  Scratch column_memory_, product_memory_;
  Matrix columns_;
};

HWY_INLINE void clear_unseen(Matrix weights, const Block& block, int64_t row) {
  float* unseen = weights.row(row) + block.keys_seen_by(row);
  for_vectors(weights.columns - block.keys_seen_by(row),
              [&](auto at) HWY_ATTR { at.store(all(0), unseen); });
}

void clear(Matrix matrix) {
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for_vectors(matrix.columns, [&](auto at) HWY_ATTR { at.store(all(0), matrix.row(row)); });
  }
}

int64_t item_count(const Heads& heads, const AttentionMask& mask) {
  return std::ssize(mask.groups) * heads.kv_count;
}

void attend(const AttentionOperands<const float>& inputs, const Heads& heads,
            const AttentionMask& mask, const Dropout& dropout, Matrix output) {
  const float scale = score_scale(heads);
  parallel_items(item_count(heads, mask), [&](int64_t item) HWY_ATTR {
    thread_local DotProducts scores;
    const KeyHead head(heads, mask, item);
    scores.set_keys(head.keys(inputs.keys_values));
    head.for_each_block([&](const Block& block) HWY_ATTR {
      const Matrix weights = scores.with(head.of(inputs.queries, block), block);
      for (int64_t row = 0; row < weights.rows; ++row) {
        float* weight = weights.row(row);
        softmax(weight, block.keys_seen_by(row), scale);
        if (dropout) {
          const DropoutMask keep = head.dropout_mask(dropout, block, row);
          for_vectors(block.keys_seen_by(row), [&](auto at) HWY_ATTR {
            at.store(at.load(weight) * keep.from(at.first), weight);
          });
        }
        clear_unseen(weights, block, row);
      }
      matmul_small(weights, head.values(inputs.keys_values), head.of(output, block));
    });
  });
}

// Turns the gradient of a row's weights into that of its scores, and applies `mask_from` to the
// weights.
template <class MaskFrom>
HWY_INLINE void softmax_backward(float* weights, float* gradient, int64_t columns, float scale,
                                 const MaskFrom& mask_from) {
  const Vector mean = all(sum_over(columns, [&](auto at) HWY_ATTR {
    return at.load(weights) * mask_from(at.first) * at.load(gradient);
  }));
  for_vectors(columns, [&](auto at) HWY_ATTR {
    const Vector weight = at.load(weights);
    const Vector mask = mask_from(at.first);
    at.store(weight * hn::MulSub(at.load(gradient), mask, mean) * all(scale), gradient);
    at.store(weight * mask, weights);
  });
}

void attend_backward(const AttentionOperands<const float>& inputs, const Heads& heads,
                     const AttentionMask& mask, const Dropout& dropout, ConstMatrix output_gradient,
                     const AttentionOperands<float>& gradients) {
  const float scale = score_scale(heads);
  parallel_items(item_count(heads, mask), [&](int64_t item) HWY_ATTR {
    thread_local DotProducts scores;
    thread_local DotProducts weight_gradients;
    const KeyHead head(heads, mask, item);
    scores.set_keys(head.keys(inputs.keys_values));
    weight_gradients.set_keys(head.values(inputs.keys_values));
    clear(head.keys(gradients.keys_values));
    clear(head.values(gradients.keys_values));
    head.for_each_block([&](const Block& block) HWY_ATTR {
      const ConstMatrix queries = head.of(inputs.queries, block);
      const ConstMatrix grad_output = head.of(output_gradient, block);
      const Matrix weights = scores.with(queries, block);
      const Matrix grad_scores = weight_gradients.with(grad_output, block);
      for (int64_t row = 0; row < weights.rows; ++row) {
        const int64_t seen = block.keys_seen_by(row);
        softmax(weights.row(row), seen, scale);
        if (dropout) {
          const DropoutMask keep = head.dropout_mask(dropout, block, row);
          softmax_backward(weights.row(row), grad_scores.row(row), seen, scale,
                           [&](int64_t key) HWY_ATTR { return keep.from(key); });
        } else {
          softmax_backward(weights.row(row), grad_scores.row(row), seen, scale,
                           [](int64_t /*key*/) HWY_ATTR { return all(1); });
        }
        clear_unseen(weights, block, row);
        clear_unseen(grad_scores, block, row);
      }
      const Matrix keys = head.keys(gradients.keys_values).row_range(0, block.most_keys);
      const Matrix values = head.values(gradients.keys_values).row_range(0, block.most_keys);
      matmul_small(grad_scores, head.keys(inputs.keys_values), head.of(gradients.queries, block));
      matmul_small(grad_scores.transposed(), queries, keys, keys);
      matmul_small(weights.transposed(), grad_output, values, values);
    });
  });
}

// The dot products of one query with some rows of keys. It writes whole vectors, padded with zeros.
HWY_INLINE void score_cached(const float* query, ConstMatrix keys, std::span<const int32_t> rows,
                             float* scores) {
  for (int64_t first = 0; first < std::ssize(rows); first += kLanes) {
    Vector terms[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) {
      Vector sum = all(0);
      if (first + i < std::ssize(rows)) {
        const float* key = keys.row(rows[first + i]);
        for_vectors(keys.columns,
                    [&](auto at) HWY_ATTR { sum = hn::MulAdd(at.load(query), at.load(key), sum); });
      }
      terms[i] = sum;
    }
    Whole{first}.store(sums_of(terms), scores);
  }
}

// The keys and values that one head of one query sees.
struct CachedHead {
  ConstMatrix keys, values;
  std::span<const int32_t> rows;

  // The rows are scattered, so the hardware prefetcher cannot predict them.
  HWY_INLINE void prefetch() const {
    constexpr int64_t kFloatsInLine = 16;
    for (const int32_t row : rows) {
      for (int64_t first = 0; first < keys.columns; first += kFloatsInLine) {
        hwy::Prefetch(keys.row(row) + first);
        hwy::Prefetch(values.row(row) + first);
      }
    }
  }
};

void attend_cached(const AttentionOperands<const float>& inputs, const Heads& heads,
                   const CacheSlots& seen, Matrix output) {
  const int64_t group_size = heads.count / heads.kv_count;
  const int64_t floats_read = 2 * std::ssize(seen.front()) * heads.size;
  const float scale = score_scale(heads);
  const int64_t items = output.rows * heads.count;
  const auto cached = [&](int64_t item) {
    const ConstMatrix keys =
        inputs.keys_values.column_range(item % heads.count / group_size * heads.size, heads.size);
    return CachedHead{keys, keys.shifted(0, heads.kv_width()), seen[item / heads.count]};
  };
  parallel_rows(items, floats_read, [&](int64_t item) HWY_ATTR {
    thread_local Scratch memory;
    const int64_t row = item / heads.count;
    const int64_t head = item % heads.count;
    if (item + 1 < items) cached(item + 1).prefetch();
    const auto [keys, values, tokens] = cached(item);
    float* weights = memory.matrix(1, round_up(std::ssize(tokens), kLanes)).data;
    score_cached(inputs.queries.row(row) + head * heads.size, keys, tokens, weights);
    const int64_t count = std::ssize(tokens);
    const Vector share = all(1 / exponentiate(weights, count, maximum_of(weights, count), scale));
    for_vectors(heads.size, [&](auto at) HWY_ATTR {
      Vector mixed = all(0);
      for (int64_t i = 0; i < count; ++i) {
        mixed = hn::MulAdd(all(weights[i]), at.load(values.row(tokens[i])), mixed);
      }
      at.store(mixed * share, output.row(row) + head * heads.size);
    });
  });
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

void attend(const AttentionOperands<const float>& inputs, const Heads& heads,
            const AttentionMask& mask, const Dropout& dropout, Matrix output) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(attend)(inputs, heads, mask, dropout, output);
}

void attend_backward(const AttentionOperands<const float>& inputs, const Heads& heads,
                     const AttentionMask& mask, const Dropout& dropout, ConstMatrix output_gradient,
                     const AttentionOperands<float>& gradients) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(attend_backward)
  (inputs, heads, mask, dropout, output_gradient, gradients);
}

void attend_cached(const AttentionOperands<const float>& inputs, const Heads& heads,
                   const CacheSlots& seen, Matrix output) {
  if (seen.empty()) return;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(attend_cached)(inputs, heads, seen, output);
}

}  // namespace models::kernels
#endif
