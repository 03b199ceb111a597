// A tile of the result stays in registers while the depth is walked. The right operand is copied
// into panels one tile wide, a block of which fills part of the L2 cache; the left is read in
// place.
#include "models/kernels/product.hpp"

#include "models/kernels/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/product.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

constexpr int kTileRows = 6;
constexpr int kTileVectors = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;  // By registers.
constexpr int64_t kPanelWidth = kTileVectors * kLanes;
constexpr int64_t kBlockRows = 48;
constexpr int64_t kBlockColumns = 256;
constexpr int64_t kBlockDepth = 256;

// The operands of one product, cut alike.
struct Product {
  ConstMatrix left, right;
  Matrix result;
  ConstMatrix addend;
};

// The tile whose first row is `top`, and whose first vector is `at`.
template <int Rows, int Vectors, class Columns>
HWY_NOINLINE void multiply_tile(const Product& product, int64_t top, Columns at) {
  Vector sums[Rows][Vectors];
  HWY_UNROLL(6) for (int r = 0; r < Rows; ++r) {
    HWY_UNROLL(4) for (int v = 0; v < Vectors; ++v) {
      sums[r][v] = all(0);
      hwy::Prefetch(product.result.row(top + r) + at.first + v * kLanes);
    }
  }
  const float* left = product.left.row(top);
  const float* right = product.right.data;
  for (int64_t k = product.left.columns; k > 0; --k) {
    Vector factors[Vectors];
    HWY_UNROLL(4) for (int v = 0; v < Vectors; ++v) factors[v] = at.load(right + v * kLanes);
    HWY_UNROLL(6) for (int r = 0; r < Rows; ++r) {
      const Vector factor = all(left[r * product.left.row_stride]);
      HWY_UNROLL(4) for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = hn::MulAdd(factor, factors[v], sums[r][v]);
      }
    }
    left += product.left.column_stride;
    right += product.right.row_stride;
  }
  const Matrix result = product.result;
  const ConstMatrix addend = product.addend;
  HWY_UNROLL(6) for (int r = 0; r < Rows; ++r) {
    HWY_UNROLL(4) for (int v = 0; v < Vectors; ++v) {
      if (addend.data != nullptr) sums[r][v] += at.load(addend.row(top + r) + v * kLanes);
      at.store(sums[r][v], result.row(top + r) + v * kLanes);
    }
  }
}

// Covers the columns from `first` on with the widest tiles that fit.
template <int Rows, int Vectors = kTileVectors>
HWY_INLINE void multiply_strip(const Product& product, int64_t top, int64_t first = 0) {
  const int64_t columns = product.result.columns;
  for (; first + Vectors * kLanes <= columns; first += Vectors * kLanes) {
    multiply_tile<Rows, Vectors>(product, top, Whole{first});
  }
  if (first == columns) return;
  if constexpr (Vectors > 1) {
    multiply_strip<Rows, Vectors - 1>(product, top, first);
  } else {
    multiply_tile<Rows, 1>(product, top, Partial{first, static_cast<size_t>(columns - first)});
  }
}

template <int Rows = kTileRows>
HWY_INLINE void multiply_rows(const Product& product, int64_t top = 0) {
  for (; top + Rows <= product.result.rows; top += Rows) multiply_strip<Rows>(product, top);
  if constexpr (Rows > 1) {
    if (top < product.result.rows) multiply_rows<Rows - 1>(product, top);
  }
}

void multiply_in_place(const ConstMatrix& left, const ConstMatrix& right, const Matrix& result,
                       const ConstMatrix& addend) {
  multiply_rows({left, right, result, addend});
}

// `to` becomes the transpose of `from`, in squares of four.
void transpose(ConstMatrix from, Matrix to) {
  const hn::FixedTag<float, 4> four;
  const int64_t rows = from.rows / 4 * 4;
  const int64_t columns = from.columns / 4 * 4;
  for (int64_t r = 0; r < rows; r += 4) {
    for (int64_t c = 0; c < columns; c += 4) {
      const auto load = [&](int i) HWY_ATTR { return hn::LoadU(four, from.row(r + i) + c); };
      const auto even_low = hn::InterleaveLower(four, load(0), load(2));
      const auto even_high = hn::InterleaveUpper(four, load(0), load(2));
      const auto odd_low = hn::InterleaveLower(four, load(1), load(3));
      const auto odd_high = hn::InterleaveUpper(four, load(1), load(3));
      hn::StoreU(hn::InterleaveLower(four, even_low, odd_low), four, to.row(c) + r);
      hn::StoreU(hn::InterleaveUpper(four, even_low, odd_low), four, to.row(c + 1) + r);
      hn::StoreU(hn::InterleaveLower(four, even_high, odd_high), four, to.row(c + 2) + r);
      hn::StoreU(hn::InterleaveUpper(four, even_high, odd_high), four, to.row(c + 3) + r);
    }
  }
  for (int64_t r = 0; r < from.rows; ++r) {
    for (int64_t c = r < rows ? columns : 0; c < from.columns; ++c) to.row(c)[r] = from.row(r)[c];
  }
}

void copy_matrix(ConstMatrix from, Matrix to) {
  if (from.column_stride != 1) {
    transpose(from.transposed(), to);
    return;
  }
  // The processor does not foresee short reads that lie far apart.
  constexpr int64_t kRowsAhead = 12;
  for (int64_t r = 0; r < from.rows; ++r) {
    const float* ahead = from.row(std::min(r + kRowsAhead, from.rows - 1));
    for_vectors(from.columns, [&](auto at) HWY_ATTR {
      hwy::Prefetch(ahead + at.first);
      at.store(at.load(from.row(r)), to.row(r));
    });
  }
}

// Row p of the result holds the columns of panel p, as a matrix that is kPanelWidth wide.
ConstMatrix pack(ConstMatrix right, Scratch& memory) {
  const Matrix panels =
      memory.matrix(divide_up(right.columns, kPanelWidth), right.rows * kPanelWidth);
  for (int64_t p = 0; p < panels.rows; ++p) {
    const int64_t width = std::min(kPanelWidth, right.columns - p * kPanelWidth);
    copy_matrix(right.column_range(p * kPanelWidth, width),
                {panels.row(p), right.rows, width, kPanelWidth});
  }
  return panels;
}

ConstMatrix part_of(ConstMatrix addend, int64_t top, int64_t first) {
  if (addend.data != nullptr) addend.data = addend.row(top) + first;
  return addend;
}

void multiply_panels(ConstMatrix left, ConstMatrix panels, Matrix result, ConstMatrix addend) {
  thread_local Scratch memory;
  for (int64_t top = 0; top < result.rows; top += kBlockRows) {
    ConstMatrix block = left.row_range(top, std::min(kBlockRows, result.rows - top));
    if (block.column_stride != 1) {
      // In place, its columns would compete for a few sets of the cache.
      const Matrix near = memory.matrix(block.columns, kBlockRows).column_range(0, block.rows);
      copy_matrix(block.transposed(), near);
      block = near.transposed();
    }
    for (int64_t p = 0; p * kPanelWidth < result.columns; ++p) {
      const int64_t first = p * kPanelWidth;
      const int64_t width = std::min(kPanelWidth, result.columns - first);
      multiply_in_place(block, {panels.row(p), block.columns, width, kPanelWidth},
                        result.row_range(top, block.rows).column_range(first, width),
                        part_of(addend, top, first));
    }
  }
}

// One thread's part of a product. `panels_of` gives a block of the right operand.
template <class PanelsOf>
void multiply_blocks(ConstMatrix left, Matrix result, ConstMatrix addend, int64_t begin,
                     int64_t end, const PanelsOf& panels_of) {
  const int64_t step = divide_up(left.columns, divide_up(left.columns, kBlockDepth));
  for (int64_t first = begin; first < end; first += kBlockColumns) {
    const Matrix block = result.column_range(first, std::min(kBlockColumns, end - first));
    for (int64_t k = 0; k < left.columns; k += step) {
      const int64_t depth = std::min(step, left.columns - k);
      multiply_panels(left.column_range(k, depth), panels_of(k, depth, first, block.columns), block,
                      k == 0 ? part_of(addend, 0, first) : ConstMatrix(block));
    }
  }
}

// Cuts the result into one rectangle for each thread, as near to square as may be.
template <class PanelsOf>
void multiply_parallel(ConstMatrix left, Matrix result, ConstMatrix addend,
                       const PanelsOf& panels_of) {
  constexpr int64_t kTermsWorthAThread = 1 << 18;
  const int64_t terms = std::max<int64_t>(result.rows, kTileRows) * result.columns * left.columns;
  const int64_t threads = std::clamp<int64_t>(terms / kTermsWorthAThread, 1, thread_count());
  int64_t height = round_up(result.rows, kTileRows);
  int64_t width = round_up(result.columns, kPanelWidth);
  for (int64_t across = 1; across <= threads; ++across) {
    const int64_t h = round_up(divide_up(result.rows, threads / across), kTileRows);
    const int64_t w = round_up(divide_up(result.columns, across), kPanelWidth);
    // The area is the work, and the sides are what must be read and packed for it.
    const auto cost = [](int64_t rows, int64_t columns) {
      return rows * columns + 8 * (rows + columns);
    };
    if (cost(h, w) < cost(height, width)) std::tie(height, width) = std::pair(h, w);
  }
  const int64_t across = divide_up(result.columns, width);
  parallel_ranges(divide_up(result.rows, height) * across, 1, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      const int64_t top = part / across * height;
      const int64_t rows = std::min(height, result.rows - top);
      const int64_t first = part % across * width;
      multiply_blocks(left.row_range(top, rows), result.row_range(top, rows),
                      part_of(addend, top, 0), first, std::min(first + width, result.columns),
                      panels_of);
    }
  });
}

void multiply(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend) {
  multiply_parallel(left, result, addend,
                    [&](int64_t k, int64_t depth, int64_t first, int64_t columns) {
                      thread_local Scratch memory;
                      return pack(right.row_range(k, depth).column_range(first, columns), memory);
                    });
}

void multiply_packed(ConstMatrix left, ConstMatrix panels, Matrix result, ConstMatrix addend) {
  multiply_parallel(left, result, addend,
                    [&](int64_t k, int64_t depth, int64_t first, int64_t columns) {
                      return panels.row_range(first / kPanelWidth, divide_up(columns, kPanelWidth))
                          .column_range(k * kPanelWidth, depth * kPanelWidth);
                    });
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

void multiply(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend) {
  if (result.rows == 0) return;
  if (left.columns == 0) {
    multiply_small(left, right, result, addend);
    return;
  }
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(multiply)(left, right, result, addend);
}

void multiply_small(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(multiply_in_place)(left, right, result, addend);
}

void copy(ConstMatrix from, Matrix to) { HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(copy_matrix)(from, to); }

PackedMatrix::PackedMatrix(ConstMatrix matrix) {
  HWY_EXPORT(pack);
  panels_ = HWY_DYNAMIC_DISPATCH(pack)(matrix, memory_);
}

void PackedMatrix::multiply(ConstMatrix left, Matrix result, ConstMatrix addend) const {
  if (result.rows == 0) return;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(multiply_packed)(left, panels_, result, addend);
}

}  // namespace models::kernels
#endif
