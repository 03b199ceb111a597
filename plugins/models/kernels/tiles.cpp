#include "models/kernels/tiles.hpp"

#include <stdexcept>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/tiles.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

// What each 32 bits of an operand hold.
struct Singles {
  HWY_INLINE static Vector add(Vector left, Vector right, Vector sum) {
    return hn::MulAdd(left, right, sum);
  }
};

struct Pairs {
  HWY_INLINE static Vector add(Vector left, Vector right, Vector sum) {
    const hn::Repartition<hwy::bfloat16_t, Floats> halves;
    Vector rest = all(0);
    sum = hn::ReorderWidenMulAccumulate(Floats(), hn::BitCast(halves, left),
                                        hn::BitCast(halves, right), sum, rest);
    return hn::RearrangeToOddPlusEven(sum, rest);
  }
};

// The operands of one matmul, all cut to the same part.
struct Product {
  ConstMatrix left, right;
  Matrix result;
  ConstMatrix addend;
};

// The tile whose first row is `top`, and whose first vector is `at`.
template <class Terms, int Rows, int Vectors, class Columns>
HWY_NOINLINE void matmul_tile(const Product& product, int64_t top, Columns at) {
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
        sums[r][v] = Terms::add(factor, factors[v], sums[r][v]);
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
template <class Terms, int Rows, int Vectors = kTileVectors>
HWY_INLINE void multiply_strip(const Product& product, int64_t top, int64_t first = 0) {
  const int64_t columns = product.result.columns;
  for (; first + Vectors * kLanes <= columns; first += Vectors * kLanes) {
    matmul_tile<Terms, Rows, Vectors>(product, top, Whole{first});
  }
  if (first == columns) return;
  if constexpr (Vectors > 1) {
    multiply_strip<Terms, Rows, Vectors - 1>(product, top, first);
  } else {
    matmul_tile<Terms, Rows, 1>(product, top, Partial{first, static_cast<size_t>(columns - first)});
  }
}

template <class Terms, int Rows = kTileRows>
HWY_INLINE void multiply_rows(const Product& product, int64_t top = 0) {
  for (; top + Rows <= product.result.rows; top += Rows) multiply_strip<Terms, Rows>(product, top);
  if constexpr (Rows > 1) {
    if (top < product.result.rows) multiply_rows<Terms, Rows - 1>(product, top);
  }
}

int64_t tile_columns() { return kTileVectors * kLanes; }

void matmul_small(const ConstMatrix& left, const ConstMatrix& right, const Matrix& result,
                  const ConstMatrix& addend) {
  multiply_rows<Singles>({left, right, result, addend});
}

bool can_multiply_pairs() { return HWY_NATIVE_DOT_BF16 != 0; }

void matmul_small_pairs(const ConstMatrix& left, const ConstMatrix& right, const Matrix& result,
                        const ConstMatrix& addend) {
  if constexpr (HWY_NATIVE_DOT_BF16 != 0) {
    multiply_rows<Pairs>({left, right, result, addend});
  } else {
    throw std::logic_error("this SIMD target has no products of bfloat16");
  }
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

int64_t tile_columns() {
  HWY_EXPORT(tile_columns);
  return HWY_DYNAMIC_DISPATCH(tile_columns)();
}

void matmul_small(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(matmul_small)(left, right, result, addend);
}

bool can_multiply_pairs() {
  HWY_EXPORT(can_multiply_pairs);
  return HWY_DYNAMIC_DISPATCH(can_multiply_pairs)();
}

void matmul_small_pairs(ConstMatrix left, ConstMatrix right, Matrix result, ConstMatrix addend) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(matmul_small_pairs)(left, right, result, addend);
}

}  // namespace models::kernels
#endif
