// A thread takes one KV head of one sequence, and processes its queries in blocks. It holds the
// attention weights of one block only, so memory is linear in the length.
#include "models/kernels/attention.hpp"

#include "models/kernels/layout.hpp"
#include "models/kernels/parallel.hpp"
#include "models/kernels/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/attention.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "models/kernels/scores-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kQueriesInBlock = 48;

// Some queries of one head. Keys are numbered within their group.
struct Block {
  int64_t head;
  TokenRange tokens;
  // The first query's index in its sequence.
  int64_t top;
  // It covers the keys that any of the queries sees, and starts at a multiple of kLanes.
  TokenRange keys;
};

// One row of a block's matrix of weights.
struct Row {
  SeenKeys seen;
  // The column of the first key that it sees.
  int64_t first;
};

// One head of keys and values of one group.
class KeyHead {
 public:
  KeyHead(const Heads& heads, const ScoreSpec& spec, const AttentionMask& mask, int64_t item)
      : heads_(heads),
        spec_(spec),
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
          const int64_t first_key = spec_.first_key(top) / kLanes * kLanes;
          visit(Block{.head = head,
                      .tokens = {queries.first + top, rows},
                      .top = top,
                      .keys = {first_key, keys_end(top + rows - 1) - first_key}});
        }
      }
    }
  }

  Row row_of(const Block& block, int64_t row) const {
    const int64_t query = block.top + row;
    const int64_t first_key = spec_.first_key(query);
    return {{block.head, keys_end(query) - first_key, first_key - query},
            first_key - block.keys.first};
  }

  // Its channels start at the first key that the row sees.
  DropoutMask dropout_mask(const Dropout& dropout, const Block& block, int64_t row) const {
    return {dropout, block.tokens.first + row,
            (heads_.first + block.head) * group_->keys.count + spec_.first_key(block.top + row)};
  }

 private:
  int64_t keys_end(int64_t query) const { return causal_ ? query + 1 : group_->keys.count; }

  template <class Element>
  View<Element> part(View<Element> whole, TokenRange tokens, int64_t head) const {
    return whole.row_range(tokens.first, tokens.count)
        .column_range(head * heads_.size, heads_.size);
  }

  Heads heads_;
  ScoreSpec spec_;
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
                                .column_range(0, round_up(block.keys.count, kLanes));
    matmul_small(rows, columns_.shifted(0, block.keys.first), products);
    return products.column_range(0, block.keys.count);
  }

 private:
  Scratch column_memory_, product_memory_;
  Matrix columns_;
};

template <class Element>
View<Element> seen_by(const Block& block, View<Element> by_key) {
  return by_key.row_range(block.keys.first, block.keys.count);
}

HWY_INLINE void clear(float* values, int64_t count) {
  for_vectors(count, [&](auto at) HWY_ATTR { at.store(all(0), values); });
}

void clear(Matrix matrix) {
  for (int64_t row = 0; row < matrix.rows; ++row) clear(matrix.row(row), matrix.columns);
}

HWY_INLINE void clear_unseen(float* weights, const Block& block, const Row& row) {
  const int64_t end = row.first + row.seen.count;
  clear(weights, row.first);
  clear(weights + end, block.keys.count - end);
}

int64_t item_count(const Heads& heads, const AttentionMask& mask) {
  return std::ssize(mask.groups) * heads.kv_count;
}

void attend(const AttentionOperands<const float>& inputs, const Heads& heads, const ScoreSpec& spec,
            const AttentionMask& mask, const Dropout& dropout, Matrix output) {
  const Scorer scorer(heads, spec, inputs.bias);
  parallel_items(item_count(heads, mask), [&](int64_t item) HWY_ATTR {
    thread_local DotProducts scores;
    const KeyHead head(heads, spec, mask, item);
    scores.set_keys(head.keys(inputs.keys_values));
    head.for_each_block([&](const Block& block) HWY_ATTR {
      const Matrix weights = scores.with(head.of(inputs.queries, block), block);
      for (int64_t i = 0; i < weights.rows; ++i) {
        const Row row = head.row_of(block, i);
        float* weight = weights.row(i) + row.first;
        scorer.score(weight, row.seen);
        softmax(weight, row.seen.count, scorer.softmax_scale());
        if (dropout) {
          const DropoutMask keep = head.dropout_mask(dropout, block, i);
          for_vectors(row.seen.count, [&](auto at) HWY_ATTR {
            at.store(at.load(weight) * keep.from(at.first), weight);
          });
        }
        clear_unseen(weights.row(i), block, row);
      }
      matmul_small(weights, seen_by(block, head.values(inputs.keys_values)),
                   head.of(output, block));
    });
  });
}

// The gradient of the position bias. Each group has sums of its own, so that the order of the
// additions does not depend on the threads.
class BiasSums {
 public:
  BiasSums(Matrix gradient, const AttentionMask& mask)
      : gradient_(gradient), sums_(mask.groups.size() * gradient.rows * gradient.columns) {}

  // Null if no gradient is wanted.
  double* of(int64_t group, int64_t head) {
    return sums_.empty() ? nullptr : &sums_[(group * gradient_.rows + head) * gradient_.columns];
  }

  void write_gradient() {
    const int64_t size = gradient_.rows * gradient_.columns;
    for (int64_t i = size; i < std::ssize(sums_); ++i) sums_[i % size] += sums_[i];
    if (!sums_.empty()) std::copy_n(sums_.begin(), size, gradient_.data);
  }

 private:
  Matrix gradient_;
  std::vector<double> sums_;
};

void attend_backward(const AttentionOperands<const float>& inputs, const Heads& heads,
                     const ScoreSpec& spec, const AttentionMask& mask, const Dropout& dropout,
                     ConstMatrix output_gradient, const AttentionOperands<float>& gradients) {
  const Scorer scorer(heads, spec, inputs.bias);
  const float scale = scorer.softmax_scale();
  BiasSums bias_sums(gradients.bias, mask);
  parallel_items(item_count(heads, mask), [&](int64_t item) HWY_ATTR {
    thread_local DotProducts scores;
    thread_local DotProducts weight_gradients;
    thread_local Scratch slope_memory;
    const KeyHead head(heads, spec, mask, item);
    scores.set_keys(head.keys(inputs.keys_values));
    weight_gradients.set_keys(head.values(inputs.keys_values));
    clear(head.keys(gradients.keys_values));
    clear(head.values(gradients.keys_values));
    head.for_each_block([&](const Block& block) HWY_ATTR {
      const ConstMatrix queries = head.of(inputs.queries, block);
      const ConstMatrix grad_output = head.of(output_gradient, block);
      const Matrix weights = scores.with(queries, block);
      const Matrix grad_scores = weight_gradients.with(grad_output, block);
      float* slopes = slope_memory.matrix(1, block.keys.count).data;
      double* bias_sum = bias_sums.of(item / heads.kv_count, block.head);
      for (int64_t i = 0; i < weights.rows; ++i) {
        const Row row = head.row_of(block, i);
        float* weight = weights.row(i) + row.first;
        float* gradient = grad_scores.row(i) + row.first;
        scorer.score(weight, row.seen, slopes);
        softmax(weight, row.seen.count, scale);
        if (dropout) {
          const DropoutMask keep = head.dropout_mask(dropout, block, i);
          softmax_backward(weight, gradient, row.seen.count, scale,
                           [&](int64_t key) HWY_ATTR { return keep.from(key); });
        } else {
          softmax_backward(weight, gradient, row.seen.count, scale,
                           [](int64_t /*key*/) HWY_ATTR { return all(1); });
        }
        scorer.score_backward(gradient, row.seen, slopes, bias_sum);
        clear_unseen(weights.row(i), block, row);
        clear_unseen(grad_scores.row(i), block, row);
      }
      const Matrix keys = seen_by(block, head.keys(gradients.keys_values));
      const Matrix values = seen_by(block, head.values(gradients.keys_values));
      matmul_small(grad_scores, seen_by(block, head.keys(inputs.keys_values)),
                   head.of(gradients.queries, block));
      matmul_small(grad_scores.transposed(), queries, keys, keys);
      matmul_small(weights.transposed(), grad_output, values, values);
    });
  });
  bias_sums.write_gradient();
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
                   const ScoreSpec& spec, const CacheSlots& seen, Matrix output) {
  const int64_t group_size = heads.count / heads.kv_count;
  const int64_t floats_read = 2 * std::ssize(seen.front()) * heads.size;
  const Scorer scorer(heads, spec, inputs.bias);
  const float scale = scorer.softmax_scale();
  const int64_t items = output.rows * heads.count;
  const auto cached = [&](int64_t item) {
    const ConstMatrix keys =
        inputs.keys_values.column_range(item % heads.count / group_size * heads.size, heads.size);
    const std::span<const int32_t> slots = seen[item / heads.count];
    return CachedHead{keys, keys.shifted(0, heads.kv_width()),
                      slots.subspan(spec.first_key(std::ssize(slots) - 1))};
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
    scorer.score(weights, {head, count, 1 - count});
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

void attend(const AttentionOperands<const float>& inputs, const Heads& heads, const ScoreSpec& spec,
            const AttentionMask& mask, const Dropout& dropout, Matrix output) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(attend)(inputs, heads, spec, mask, dropout, output);
}

void attend_backward(const AttentionOperands<const float>& inputs, const Heads& heads,
                     const ScoreSpec& spec, const AttentionMask& mask, const Dropout& dropout,
                     ConstMatrix output_gradient, const AttentionOperands<float>& gradients) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(attend_backward)
  (inputs, heads, spec, mask, dropout, output_gradient, gradients);
}

void attend_cached(const AttentionOperands<const float>& inputs, const Heads& heads,
                   const ScoreSpec& spec, const CacheSlots& seen, Matrix output) {
  if (seen.empty()) return;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(attend_cached)(inputs, heads, spec, seen, output);
}

}  // namespace models::kernels
#endif
