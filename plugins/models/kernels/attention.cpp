// A thread takes one KV head of one sequence, or a part of that, and processes its queries in
// blocks. It holds the attention weights of one block only, so memory is linear in the length.
#include "models/kernels/attention.hpp"

#include <memory>

#include "models/kernels/layout.hpp"
#include "models/kernels/parallel.hpp"
#include "models/kernels/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/attention.cpp"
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

// Into how many parts the blocks of each KV head are dealt, so that a few long sequences keep all
// threads busy. It decides the order of the backward pass's sums, so it depends on the shape alone.
int64_t part_count(const Heads& heads, const AttentionMask& mask) {
  constexpr int64_t kEnoughItems = 64;
  constexpr int64_t kFewestBlocksInPart = 16;
  int64_t queries = 0;
  for (const AttentionMask::Group& group : mask.groups) {
    for (const TokenRange& range : group.queries) queries += range.count;
  }
  const int64_t whole_items = std::max<int64_t>(std::ssize(mask.groups) * heads.kv_count, 1);
  const int64_t blocks = queries * heads.count / kQueriesInBlock;
  return std::max<int64_t>(std::min(kEnoughItems, blocks / kFewestBlocksInPart) / whole_items, 1);
}

// One part of the work on one head of keys and values of one group.
class KeyHead {
 public:
  KeyHead(const Heads& heads, const ScoreSpec& spec, const AttentionMask& mask, int64_t parts,
          int64_t item)
      : heads_(heads),
        spec_(spec),
        group_index_(item / parts / heads.kv_count),
        group_(&mask.groups[group_index_]),
        index_(item / parts % heads.kv_count),
        part_(item % parts),
        parts_(parts),
        causal_(mask.causal) {}

  int64_t group() const { return group_index_; }
  int64_t part() const { return part_; }

  template <class Element>
  View<Element> keys(View<Element> keys_values) const {
    return slice(keys_values, group_->keys, index_);
  }
  template <class Element>
  View<Element> values(View<Element> keys_values) const {
    return slice(keys_values, group_->keys, heads_.kv_count + index_);
  }
  template <class Element>
  View<Element> of(View<Element> queries, const Block& block) const {
    return slice(queries, block.tokens, block.head);
  }

  template <class Visit>
  void for_each_block(const Visit& visit) const {
    const int64_t group_size = heads_.count / heads_.kv_count;
    int64_t dealt = 0;
    for (int64_t head = index_ * group_size; head < (index_ + 1) * group_size; ++head) {
      for (const TokenRange& queries : group_->queries) {
        const int64_t earlier = causal_ ? group_->keys.count - queries.count : 0;
        for (int64_t first = 0; first < queries.count; first += kQueriesInBlock) {
          if (dealt++ % parts_ != part_) continue;
          const int64_t rows = std::min(kQueriesInBlock, queries.count - first);
          const int64_t top = earlier + first;
          const int64_t first_key = spec_.first_key(top) / kLanes * kLanes;
          visit(Block{.head = head,
                      .tokens = {queries.first + first, rows},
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
  View<Element> slice(View<Element> whole, TokenRange tokens, int64_t head) const {
    return whole.row_range(tokens.first, tokens.count)
        .column_range(head * heads_.size, heads_.size);
  }

  Heads heads_;
  ScoreSpec spec_;
  int64_t group_index_;
  const AttentionMask::Group* group_;
  int64_t index_, part_, parts_;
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
  const int64_t parts = part_count(heads, mask);
  parallel_items(item_count(heads, mask) * parts, [&](int64_t item) HWY_ATTR {
    thread_local DotProducts scores;
    const KeyHead head(heads, spec, mask, parts, item);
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

// The gradient of the position bias. Each part of a group has sums of its own, so that the order of
// the additions does not depend on the threads.
class BiasSums {
 public:
  BiasSums(Matrix gradient, int64_t parts)
      : gradient_(gradient), sums_(parts * gradient.rows * gradient.columns) {}

  // Null if no gradient is wanted.
  double* of(int64_t part, int64_t head) {
    return sums_.empty() ? nullptr : &sums_[(part * gradient_.rows + head) * gradient_.columns];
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

// The gradients of the keys and values. Each part but the first has sums of its own.
class KeySums {
 public:
  KeySums(Matrix gradient, int64_t parts)
      : gradient_(gradient),
        parts_(parts),
        sums_(std::make_unique_for_overwrite<float[]>((parts - 1) * gradient.rows *
                                                      gradient.columns)) {}

  Matrix of(int64_t part) const {
    if (part == 0) return gradient_;
    return {&sums_[(part - 1) * gradient_.rows * gradient_.columns], gradient_.rows,
            gradient_.columns};
  }

  void write_gradient() const {
    if (parts_ == 1) return;
    parallel_rows(gradient_.rows, parts_ * gradient_.columns, [&](int64_t row) HWY_ATTR {
      for (int64_t part = 1; part < parts_; ++part) {
        add_scaled(gradient_.row(row), of(part).row(row), 1, gradient_.columns);
      }
    });
  }

 private:
  Matrix gradient_;
  int64_t parts_;
  std::unique_ptr<float[]> sums_;
};

void attend_backward(const AttentionOperands<const float>& inputs, const Heads& heads,
                     const ScoreSpec& spec, const AttentionMask& mask, const Dropout& dropout,
                     ConstMatrix output_gradient, const AttentionOperands<float>& gradients) {
  const Scorer scorer(heads, spec, inputs.bias);
  const float scale = scorer.softmax_scale();
  const int64_t parts = part_count(heads, mask);
  BiasSums bias_sums(gradients.bias, std::ssize(mask.groups) * parts);
  const KeySums key_sums(gradients.keys_values, parts);
  parallel_items(item_count(heads, mask) * parts, [&](int64_t item) HWY_ATTR {
    thread_local DotProducts scores;
    thread_local DotProducts weight_gradients;
    thread_local Scratch slope_memory;
    const KeyHead head(heads, spec, mask, parts, item);
    const Matrix sums = key_sums.of(head.part());
    scores.set_keys(head.keys(inputs.keys_values));
    weight_gradients.set_keys(head.values(inputs.keys_values));
    clear(head.keys(sums));
    clear(head.values(sums));
    head.for_each_block([&](const Block& block) HWY_ATTR {
      const ConstMatrix queries = head.of(inputs.queries, block);
      const ConstMatrix grad_output = head.of(output_gradient, block);
      const Matrix weights = scores.with(queries, block);
      const Matrix grad_scores = weight_gradients.with(grad_output, block);
      float* slopes = slope_memory.matrix(1, block.keys.count).data;
      double* bias_sum = bias_sums.of(head.group() * parts + head.part(), block.head);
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
      const Matrix keys = seen_by(block, head.keys(sums));
      const Matrix values = seen_by(block, head.values(sums));
      matmul_small(grad_scores, seen_by(block, head.keys(inputs.keys_values)),
                   head.of(gradients.queries, block));
      matmul_small(grad_scores.transposed(), queries, keys, keys);
      matmul_small(weights.transposed(), grad_output, values, values);
    });
  });
  key_sums.write_gradient();
  bias_sums.write_gradient();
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

}  // namespace models::kernels
#endif
