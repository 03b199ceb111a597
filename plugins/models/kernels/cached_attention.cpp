// Attention of one query for each row to keys and values that lie scattered in a KV cache. Rows are
// taken in order, so that a prefix which neighbours share is read from memory once.
#include "models/kernels/attention.hpp"
#include "models/kernels/parallel.hpp"
#include "models/kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/cached_attention.cpp"
#include <hwy/foreach_target.h>

#include "models/kernels/scores-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

// The keys and values of one head that a row sees.
struct CachedHead {
  ConstMatrix keys, values;
  std::span<const int32_t> slots;

  // The hardware prefetcher cannot predict the slots.
  HWY_INLINE void prefetch(int64_t first, int64_t count) const {
    constexpr int64_t kFloatsInLine = 16;
    for (int64_t i = first; i < std::min(first + count, std::ssize(slots)); ++i) {
      for (int64_t column = 0; column < keys.columns; column += kFloatsInLine) {
        __builtin_prefetch(keys.row(slots[i]) + column, /*rw=*/0, /*locality=*/2);
        __builtin_prefetch(values.row(slots[i]) + column, /*rw=*/0, /*locality=*/2);
      }
    }
  }
};

// The dot products of a query with `Count` keys from `first` on, folded as by sums_of. Those beyond
// the last key repeat it.
template <int Count>
HWY_INLINE Vector dot_products(const float* query, const CachedHead& head, int64_t first) {
  if constexpr (Count > 8) {  // More keys at once would not leave registers for their addresses.
    const Vector halves[] = {dot_products<Count / 2>(query, head, first),
                             dot_products<Count / 2>(query, head, first + Count / 2)};
    return sums_of<2>(halves);
  } else {
    const float* keys[Count];
    Vector sums[Count];
    HWY_UNROLL(8) for (int i = 0; i < Count; ++i) {
      keys[i] = head.keys.row(head.slots[std::min(first + i, std::ssize(head.slots) - 1)]);
      sums[i] = all(0);
    }
    for_vectors(head.keys.columns, [&](auto at) HWY_ATTR {
      const Vector part = at.load(query);
      HWY_UNROLL(8) for (int i = 0; i < Count; ++i) {
        sums[i] = hn::MulAdd(part, at.load(keys[i]), sums[i]);
      }
    });
    return sums_of<Count>(sums);
  }
}

// Adds to `Vectors` vectors of the output, from `at` on.
template <int Vectors, class Columns>
HWY_INLINE void mix_vectors(const float* weights, ConstMatrix values,
                            std::span<const int32_t> slots, Columns at, float* output) {
  Vector sums[Vectors];
  HWY_UNROLL(4) for (int v = 0; v < Vectors; ++v) sums[v] = at.load(output + v * kLanes);
  for (size_t i = 0; i < slots.size(); ++i) {
    const float* value = values.row(slots[i]);
    HWY_UNROLL(4) for (int v = 0; v < Vectors; ++v) {
      sums[v] = hn::MulAdd(all(weights[i]), at.load(value + v * kLanes), sums[v]);
    }
  }
  HWY_UNROLL(4) for (int v = 0; v < Vectors; ++v) at.store(sums[v], output + v * kLanes);
}

// output += weights * values[slots]
template <int Vectors = 4>
HWY_INLINE void mix(const float* weights, ConstMatrix values, std::span<const int32_t> slots,
                    float* output, int64_t first = 0) {
  for (; first + Vectors * kLanes <= values.columns; first += Vectors * kLanes) {
    mix_vectors<Vectors>(weights, values, slots, Whole{first}, output);
  }
  if constexpr (Vectors > 1) {
    mix<Vectors / 2>(weights, values, slots, output, first);
  } else if (first < values.columns) {
    const Partial rest{first, static_cast<size_t>(values.columns - first)};
    mix_vectors<1>(weights, values, slots, rest, output);
  }
}

// `queries` and `output` have a row for each query head from `first_head` on. They take turns at a
// few keys or values, which stay in the L1 cache. Meanwhile `next` is prefetched.
HWY_INLINE void attend_heads(ConstMatrix queries, int64_t first_head, const CachedHead& head,
                             const Scorer& scorer, const CachedHead& next, Matrix output) {
  constexpr int64_t kKeysAtOnce = 16;
  thread_local Scratch memory;
  const int64_t count = std::ssize(head.slots);
  const int64_t padded = round_up(count, kLanes);
  // A row's last element is the inverse of the sum of its weights.
  const Matrix weights = memory.matrix(queries.rows, padded + kLanes);
  for (int64_t first = 0; first < count; first += kLanes) {
    next.prefetch(first / 2, kLanes / 2);
    for (int64_t q = 0; q < queries.rows; ++q) {
      Whole{first}.store(dot_products<kLanes>(queries.row(q), head, first), weights.row(q));
    }
  }
  for (int64_t q = 0; q < queries.rows; ++q) {
    float* row = weights.row(q);
    scorer.score(row, {first_head + q, count, 1 - count});
    row[padded] = 1 / exponentiate(row, count, maximum_of(row, count), scorer.softmax_scale());
    for_vectors(output.columns, [&](auto at) HWY_ATTR { at.store(all(0), output.row(q)); });
  }
  for (int64_t first = 0; first < count; first += kKeysAtOnce) {
    next.prefetch((padded + first) / 2, kKeysAtOnce / 2);
    const auto slots = head.slots.subspan(first, std::min(kKeysAtOnce, count - first));
    for (int64_t q = 0; q < queries.rows; ++q) {
      mix(weights.row(q) + first, head.values, slots, output.row(q));
    }
  }
  next.prefetch(padded, std::ssize(next.slots));
  for (int64_t q = 0; q < queries.rows; ++q) {
    for_vectors(output.columns, [&](auto at) HWY_ATTR {
      at.store(at.load(output.row(q)) * all(weights.row(q)[padded]), output.row(q));
    });
  }
}

void attend_cached(const AttentionOperands<const float>& inputs, const Heads& heads,
                   const ScoreSpec& spec, const CacheSlots& seen, Matrix output) {
  const Scorer scorer(heads, spec, inputs.bias);
  const int64_t group_size = heads.count / heads.kv_count;
  // An item is the query heads that share a KV head, unless that would leave threads idle.
  const int64_t together = output.rows * heads.kv_count >= thread_count() ? group_size : 1;
  const int64_t items_in_row = heads.count / together;
  const auto cached = [&](int64_t item) {
    const int64_t kv_head = item % items_in_row * together / group_size;
    const ConstMatrix keys = inputs.keys_values.column_range(kv_head * heads.size, heads.size);
    const std::span<const int32_t> slots = seen[item / items_in_row];
    return CachedHead{keys, keys.shifted(0, heads.kv_width()),
                      slots.subspan(spec.first_key(std::ssize(slots) - 1))};
  };
  // What the row before has read is in the cache already.
  const auto unread = [&](int64_t item) {
    if (item == output.rows * items_in_row) return CachedHead{};
    CachedHead head = cached(item);
    if (item < items_in_row) return head;
    const std::span<const int32_t> before = cached(item - items_in_row).slots;
    head.slots = {std::ranges::mismatch(head.slots, before).in1, head.slots.end()};
    return head;
  };
  const int64_t floats_read = 2 * together * std::ssize(seen.front()) * heads.size;
  parallel_rows(output.rows * items_in_row, floats_read, [&](int64_t item) HWY_ATTR {
    const int64_t row = item / items_in_row;
    const int64_t first_head = item % items_in_row * together;
    attend_heads({inputs.queries.row(row) + first_head * heads.size, together, heads.size},
                 first_head, cached(item), scorer, unread(item + 1),
                 {output.row(row) + first_head * heads.size, together, heads.size});
  });
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

void attend_cached(const AttentionOperands<const float>& inputs, const Heads& heads,
                   const ScoreSpec& spec, const CacheSlots& seen, Matrix output) {
  if (seen.empty()) return;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(attend_cached)(inputs, heads, spec, seen, output);
}

}  // namespace models::kernels
#endif
