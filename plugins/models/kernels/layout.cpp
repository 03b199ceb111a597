#include "models/kernels/layout.hpp"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/layout.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

// The hardware prefetcher does not predict short reads that lie far apart.
template <class Element>
HWY_INLINE Element* row_ahead(View<Element> matrix, int64_t row) {
  constexpr int64_t kRowsAhead = 12;
  return matrix.row(std::min(row + kRowsAhead, matrix.rows - 1));
}

// Four floats from every fourth row.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const float* first, int64_t row_stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, first);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, first + hn::MaxLanes(half) * row_stride, row_stride),
                       load_quads(half, first, row_stride));
  }
}

// `to` becomes the transpose of `from`, by strips of rows. Each quad of a vector's
// lanes transposes a square of its own, so no shuffle crosses the quads.
template <int Rows>
HWY_INLINE void transpose(ConstMatrix from, Matrix to, int64_t top = 0) {
  const hn::FixedTag<float, Rows> tag;
  const int64_t columns = from.columns / 4 * 4;
  for (; top + Rows <= from.rows; top += Rows) {
    for (int64_t c = 0; c < columns; c += 4) {
      const auto load = [&](int i) HWY_ATTR {
        return load_quads(tag, from.row(top + i) + c, from.row_stride);
      };
      const auto even_low = hn::InterleaveLower(tag, load(0), load(2));
      const auto even_high = hn::InterleaveUpper(tag, load(0), load(2));
      const auto odd_low = hn::InterleaveLower(tag, load(1), load(3));
      const auto odd_high = hn::InterleaveUpper(tag, load(1), load(3));
      hn::StoreU(hn::InterleaveLower(tag, even_low, odd_low), tag, to.row(c) + top);
      hn::StoreU(hn::InterleaveUpper(tag, even_low, odd_low), tag, to.row(c + 1) + top);
      hn::StoreU(hn::InterleaveLower(tag, even_high, odd_high), tag, to.row(c + 2) + top);
      hn::StoreU(hn::InterleaveUpper(tag, even_high, odd_high), tag, to.row(c + 3) + top);
    }
  }
  if constexpr (Rows > 4) {
    transpose<Rows / 2>(from, to, top);
  } else {
    for (int64_t r = top; r < from.rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) to.row(c)[r] = from.row(r)[c];
    }
    for (int64_t c = columns; c < from.columns; ++c) {
      for (int64_t r = 0; r < from.rows; ++r) to.row(c)[r] = from.row(r)[c];
    }
  }
}

HWY_NOINLINE void copy_matrix(ConstMatrix from, Matrix to) {
  if (from.column_stride != 1) {
    // More rows at once would compete for a few sets of the cache.
    transpose<std::min<int>(kLanes, 8)>(from.transposed(), to);
    return;
  }
  for (int64_t r = 0; r < from.rows; ++r) {
    const float* ahead = row_ahead(from, r);
    for_vectors(from.columns, [&](auto at) HWY_ATTR {
      hwy::Prefetch(ahead + at.first);
      at.store(at.load(from.row(r)), to.row(r));
    });
  }
}

void cut_into_panels(ConstMatrix from, int64_t width, Matrix panels) {
  // In both layouts, `from` is read in memory order.
  if (from.column_stride != 1) {
    for (int64_t p = 0; p < panels.rows; ++p) {
      const ConstMatrix part = from.columns_from(p * width, width);
      copy_matrix(part, {panels.row(p), part.rows, part.columns, width});
    }
    return;
  }
  for (int64_t r = 0; r < from.rows; ++r) {
    const float* ahead = row_ahead(from, r);
    for (int64_t first = 0, p = 0; first < from.columns; first += width, ++p) {
      for_vectors(std::min(width, from.columns - first), [&](auto at) HWY_ATTR {
        hwy::Prefetch(ahead + first + at.first);
        at.store(at.load(from.row(r) + first), panels.row(p) + r * width);
      });
    }
  }
}

using Halves = hn::Rebind<hwy::bfloat16_t, Floats>;

// Where the neighbours in a row form the pairs, rounding is all there is to do.
ConstMatrix pair_columns(ConstMatrix from, Scratch& memory) {
  const Matrix pairs = memory.matrix(from.rows, round_up(from.columns, 2 * kLanes) / 2);
  for (int64_t r = 0; r < from.rows; ++r) {
    auto* to = reinterpret_cast<hwy::bfloat16_t*>(pairs.row(r));
    for_vectors(from.columns, [&](auto at) HWY_ATTR {
      hn::StoreU(hn::DemoteTo(Halves(), at.load(from.row(r))), Halves(), to + at.first);
    });
  }
  return pairs.column_range(0, divide_up(from.columns, 2));
}

ConstMatrix pair_rows(ConstMatrix from, Scratch& memory) {
  const Matrix pairs = memory.matrix(divide_up(from.rows, 2), round_up(from.columns, kLanes));
  const hn::RebindToUnsigned<Floats> words;
  for (int64_t r = 0; r < from.rows; r += 2) {
    for_vectors(from.columns, [&](auto at) HWY_ATTR {
      const auto rounded = [&](int64_t row) HWY_ATTR {
        if (row == from.rows) return hn::Zero(words);
        hwy::Prefetch(row_ahead(from, row) + at.first);
        const auto halves = hn::DemoteTo(Halves(), at.load(from.row(row)));
        return hn::PromoteTo(words, hn::BitCast(hn::RebindToUnsigned<Halves>(), halves));
      };
      const auto both = rounded(r) | hn::ShiftLeft<16>(rounded(r + 1));
      at.store(hn::BitCast(Floats(), both), pairs.row(r / 2));
    });
  }
  return pairs.column_range(0, from.columns);
}

ConstMatrix pair_up(ConstMatrix from, Scratch& memory) {
  return from.column_stride == 1 ? pair_rows(from, memory)
                                 : pair_columns(from.transposed(), memory).transposed();
}

void widen_rows(View<const Bfloat16> from, Matrix to) {
  for (int64_t r = 0; r < from.rows; ++r) {
    const auto* row = reinterpret_cast<const hwy::bfloat16_t*>(from.row(r));
    const Bfloat16* ahead = row_ahead(from, r);
    int64_t c = 0;
    for (; c + kLanes <= from.columns; c += kLanes) {
      hwy::Prefetch(ahead + c);
      Whole{c}.store(hn::PromoteTo(Floats(), hn::LoadU(Halves(), row + c)), to.row(r));
    }
    for (; c < from.columns; ++c) to.row(r)[c] = hwy::F32FromBF16(row[c]);
  }
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

void copy(ConstMatrix from, Matrix to) { HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(copy_matrix)(from, to); }

void cut_into_panels(ConstMatrix from, int64_t width, Matrix panels) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(cut_into_panels)(from, width, panels);
}

ConstMatrix pair_up(ConstMatrix from, Scratch& memory) {
  HWY_EXPORT(pair_up);
  return HWY_DYNAMIC_DISPATCH(pair_up)(from, memory);
}

ConstMatrix widen(View<const Bfloat16> from, Scratch& memory) {
  const bool is_transposed = from.column_stride != 1;
  if (is_transposed) from = from.transposed();
  // A row length that is no power of two keeps the rows in different sets of the cache.
  constexpr int64_t kFloatsInLine = 16;
  const Matrix to =
      memory.matrix(from.rows, (divide_up(from.columns, kFloatsInLine) | 1) * kFloatsInLine)
          .column_range(0, from.columns);
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(widen_rows)(from, to);
  return is_transposed ? to.transposed() : to;
}

bool fits_bfloat16(ConstMatrix matrix) {
  if (matrix.column_stride != 1) matrix = matrix.transposed();
  uint32_t bits = 0;
  for (int64_t r = 0; r < matrix.rows && static_cast<uint16_t>(bits) == 0; ++r) {
    for (int64_t c = 0; c < matrix.columns; ++c) bits |= std::bit_cast<uint32_t>(matrix.row(r)[c]);
  }
  return static_cast<uint16_t>(bits) == 0;
}

}  // namespace models::kernels
#endif
