// The right operand is cut into panels one tile wide, and a panel into chunks along the depth. A
// thread multiplies one panel with all its rows, and meanwhile prefetches the next.

// With these passes, GCC keeps the sums of AVX-512's integer products on the stack, at half the
// speed.
#if !defined(__clang__) && !defined(HWY_TARGET_INCLUDE)
#pragma GCC optimize("no-tree-pre", "no-tree-ter")
#endif

#include "models/kernels/streamed.hpp"

#include "models/kernels/parallel.hpp"
#include "models/kernels/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/streamed.cpp"
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;
using Shorts = hn::Repartition<int16_t, Floats>;

constexpr int64_t kPanelWidth = kTileVectors * kLanes;

// A tile's sums over one chunk.
template <class Sum, int Rows>
struct Sums {
  Sum values[Rows][kTileVectors];

  // Adds the outer product of a column of `left` and the row whose vectors `load` gives.
  template <class Load, class Add>
  HWY_INLINE void add(const float* left, int64_t row_stride, const Load& load, const Add& add) {
    Vector factors[kTileVectors];
    HWY_UNROLL(4) for (int v = 0; v < kTileVectors; ++v) factors[v] = load(v);
    HWY_UNROLL(6) for (int r = 0; r < Rows; ++r) {
      const Vector factor = all(left[r * row_stride]);
      HWY_UNROLL(4) for (int v = 0; v < kTileVectors; ++v) {
        values[r][v] = add(factor, factors[v], values[r][v]);
      }
    }
  }
};

constexpr auto kMulAdd = [](Vector left, Vector right, Vector sum)
                             HWY_ATTR { return hn::MulAdd(left, right, sum); };

HWY_INLINE Vector vector_at(const float* row, int vector) {
  return Whole{vector * kLanes}.load(row);
}

// Each storage has these members. A chunk is `kHeader` floats, and then rows of `kRowFloats` floats
// that each hold `kTerms` terms of every column.
struct InFloat {
  using SumTag = Floats;
  static constexpr int64_t kHeader = 0, kTerms = 1, kRowFloats = kPanelWidth;

  static int64_t terms_in_chunk(int64_t depth) { return terms_in_partial_sum(depth); }
  static void pack(ConstMatrix block, float* chunk) {
    copy(block, {chunk, block.rows, block.columns, kPanelWidth});
  }

  // The left operand as the tiles read it, and the floats that so many terms take in a row of it.
  static ConstMatrix prepare(ConstMatrix left, int64_t /*step*/) { return left; }
  static constexpr int64_t left_floats(int64_t terms) { return terms; }
  static constexpr int64_t kLeftHeader = 0;

  // Adds one row of a chunk, of whose terms the first `Terms` exist.
  template <int Terms, class Tile>
  HWY_INLINE static void add(const float* left, int64_t stride, const float* right, Tile& sums) {
    sums.add(left, stride, [&](int v) HWY_ATTR { return vector_at(right, v); }, kMulAdd);
  }

  // A sum over a chunk as a float.
  HWY_INLINE static Vector finish(Vector sum, const float* /*left*/, const float* /*chunk*/,
                                  int /*vector*/) {
    return sum;
  }
};

struct InBfloat16 : InFloat {
  static constexpr int64_t kTerms = 2;

  static void pack(ConstMatrix block, float* chunk) {
    thread_local Scratch memory;
    InFloat::pack(pair_up(block, memory), chunk);
  }

  template <int Terms, class Tile>
  HWY_INLINE static void add(const float* left, int64_t stride, const float* right, Tile& sums) {
    const auto pairs = [&](int v) HWY_ATTR { return hn::BitCast(Integers(), vector_at(right, v)); };
    const auto lower = [&](int v)
                           HWY_ATTR { return hn::BitCast(Floats(), hn::ShiftLeft<16>(pairs(v))); };
    const auto upper = [&](int v) HWY_ATTR {
      return hn::BitCast(Floats(), pairs(v) & hn::Set(Integers(), ~0xffff));
    };
    sums.add(left, stride, lower, kMulAdd);
    // Without this barrier, the compiler keeps `pairs` for the second term, and spills the sums.
    asm("" : "+r"(right));
    if constexpr (Terms == 2) sums.add(left + 1, stride, upper, kMulAdd);
  }
};

// The header holds the columns' scales. In the left operand, a chunk's scale precedes its terms.
struct InInt8 {
  using SumTag = Integers;
  using Sum = hn::Vec<Integers>;
  static constexpr int64_t kHeader = kPanelWidth, kTerms = 2, kRowFloats = kPanelWidth / 2;

  // The integer sum of this many products cannot overflow.
  static int64_t terms_in_chunk(int64_t depth) {
    return round_up(divide_up(depth, divide_up(depth, 128)), kTerms);
  }

  static void pack(ConstMatrix block, float* chunk) {
    thread_local Scratch memory;
    const Matrix padded = memory.matrix(round_up(block.rows, kTerms), kPanelWidth);
    std::fill_n(padded.data, padded.rows * kPanelWidth, 0.0F);
    InFloat::pack(block, padded.data);
    const hn::Rebind<uint16_t, Floats> byte_pairs;
    for (int v = 0; v < kTileVectors; ++v) {
      Vector largest = all(0);
      for (int64_t k = 0; k < padded.rows; ++k)
        largest = widest(largest, vector_at(padded.row(k), v));
      Whole{v * kLanes}.store(largest / all(INT8_MAX), chunk);
      const Vector factor = inverse_scale(largest, INT8_MAX);
      const auto byte_at = [&](int64_t k) HWY_ATTR {
        return hn::NearestInt(vector_at(padded.row(k), v) * factor) & hn::Set(Integers(), 0xff);
      };
      for (int64_t k = 0; k < padded.rows; k += kTerms) {
        auto* row = reinterpret_cast<uint16_t*>(chunk + kHeader + k / kTerms * kRowFloats);
        hn::StoreU(hn::DemoteTo(byte_pairs, byte_at(k) | hn::ShiftLeft<8>(byte_at(k + 1))),
                   byte_pairs, row + v * kLanes);
      }
    }
  }

  static ConstMatrix prepare(ConstMatrix left, int64_t step) {
    thread_local Scratch memory;
    const int64_t stride = kLeftHeader + left_floats(step);
    // Whole vectors are stored, so a row has one to spare.
    const Matrix rounded =
        memory.matrix(left.rows, divide_up(left.columns, step) * stride + kLanes);
    parallel_rows(left.rows, left.columns, [&](int64_t row) HWY_ATTR {
      for (int64_t k = 0; k < left.columns; k += step) {
        round_to_shorts(left.row(row) + k, std::min(step, left.columns - k),
                        rounded.row(row) + k / step * stride);
      }
    });
    return rounded;
  }
  static constexpr int64_t left_floats(int64_t terms) { return terms / 2; }
  static constexpr int64_t kLeftHeader = 1;

  // A missing term is zero in both operands.
  template <int Terms, class Tile>
  HWY_INLINE static void add(const float* left, int64_t stride, const float* right, Tile& sums) {
    const auto widened = [&](int v) HWY_ATTR {
      const auto* bytes = reinterpret_cast<const int8_t*>(right) + v * kTerms * kLanes;
      return hn::BitCast(Floats(),
                         hn::PromoteTo(Shorts(), hn::LoadU(hn::Rebind<int8_t, Shorts>(), bytes)));
    };
    sums.add(left, stride, widened, [](Vector one, Vector other, Sum sum) HWY_ATTR {
      auto rest = hn::Zero(Integers());
      const auto total = hn::ReorderWidenMulAccumulate(Integers(), hn::BitCast(Shorts(), one),
                                                       hn::BitCast(Shorts(), other), sum, rest);
      return hn::RearrangeToOddPlusEven(total, rest);
    });
  }

  HWY_INLINE static Vector finish(Sum sum, const float* left, const float* chunk, int vector) {
    return hn::ConvertTo(Floats(), sum) * (vector_at(chunk, vector) * all(*left));
  }

 private:
  // The larger magnitude. It stays NaN once it has met a value that is not finite, so that the
  // scale tells the host of a model that has diverged.
  HWY_INLINE static Vector widest(Vector largest, Vector values) {
    return hn::Max(largest, hn::Abs(values)) + (largest - largest) + (values - values);
  }

  HWY_INLINE static Vector inverse_scale(Vector largest, float limit) {
    return hn::IfThenElseZero(hn::Gt(largest, all(1e-30F)), all(limit) / largest);
  }

  static void round_to_shorts(const float* values, int64_t count, float* chunk) {
    Vector lanes = all(0);
    for_vectors(count, [&](auto at) HWY_ATTR { lanes = widest(lanes, at.load(values)); });
    const float largest = hn::ReduceMax(Floats(), lanes) + sum_of(lanes - lanes);
    *chunk = largest / INT16_MAX;
    const Vector factor = inverse_scale(all(largest), INT16_MAX);
    const hn::Rebind<int16_t, Floats> shorts;
    for_vectors(count, [&](auto at) HWY_ATTR {
      hn::StoreU(hn::DemoteTo(shorts, hn::NearestInt(at.load(values) * factor)), shorts,
                 reinterpret_cast<int16_t*>(chunk + kLeftHeader) + at.first);
    });
  }
};

// Each tile of a panel prefetches its share of the next panel, a little for each row that it reads.
template <class Format>
class Prefetcher {
 public:
  Prefetcher(const float* panel, int64_t floats, int64_t tile, int64_t tiles)
      : next_(reinterpret_cast<const char*>(panel + floats * tile / tiles)),
        step_(divide_up(kRowBytes, tiles * kLinesInRow)) {}

  HWY_INLINE void advance() {
    HWY_UNROLL(4) for (int line = 0; line < kLinesInRow; ++line) {
      __builtin_prefetch(next_ + line * step_, /*rw=*/0, /*locality=*/2);
    }
    next_ += kLinesInRow * step_;
  }

 private:
  static constexpr int64_t kRowBytes = Format::kRowFloats * sizeof(float);
  static constexpr int64_t kLinesInRow = divide_up(kRowBytes, 64);

  const char* next_;
  int64_t step_;
};

template <class Format>
class StreamedMatrix : public PackedMatrix {
 public:
  StreamedMatrix(const Weights& right, const Allocate& allocate)
      : depth_(right.rows()),
        step_(Format::terms_in_chunk(depth_)),
        chunk_floats_(Format::kHeader + divide_up(step_, Format::kTerms) * Format::kRowFloats) {
    const int64_t count = divide_up(right.columns(), kPanelWidth);
    const int64_t floats = divide_up(depth_, step_) * chunk_floats_;
    panels_ = {allocate(count * floats), count, floats};
    // The columns beyond the matrix are multiplied too, and a denormal there would be slow.
    std::fill_n(panels_.row(count - 1), floats, 0.0F);
    parallel_rows(count, floats, [&](int64_t p) HWY_ATTR {
      thread_local Scratch memory;
      for (int64_t k = 0; k < depth_; k += step_) {
        Format::pack(right.block(k, step_, p * kPanelWidth, kPanelWidth, memory),
                     panels_.row(p) + k / step_ * chunk_floats_);
      }
    });
  }

  void matmul(ConstMatrix left, Matrix result, ConstMatrix addend) const override {
    // So many rows of the left operand stay in the L2 cache, and hide the reading of a panel.
    constexpr int64_t kMostRows = int64_t{16} * kTileRows;
    constexpr int64_t kTermsWorthAThread = 1 << 17;
    if (result.rows == 0) return;
    left = Format::prepare(left, step_);
    const int64_t blocks = divide_up(result.rows, kMostRows);
    const int64_t terms = std::max<int64_t>(result.rows, kTileRows) * depth_ * result.columns;
    // A narrow matrix has too few panels to balance the threads, so they share its panels' tiles.
    const int64_t pieces = std::min(divide_up(16 * thread_count(), blocks * panels_.rows),
                                    divide_up(result.rows / blocks, kTileRows));
    const auto multiply = [&](int64_t item) HWY_ATTR {
      const int64_t block = item / pieces / panels_.rows;
      const int64_t panel = item / pieces % panels_.rows;
      const int64_t top = result.rows * block / blocks;
      const int64_t rows = result.rows * (block + 1) / blocks - top;
      const int64_t tiles = divide_up(rows, kTileRows);
      const int64_t piece = item % pieces;
      for (int64_t tile = tiles * piece / pieces; tile < tiles * (piece + 1) / pieces; ++tile) {
        const int64_t first = top + rows * tile / tiles;
        const int64_t count = top + rows * (tile + 1) / tiles - first;
        multiply_strip(
            left.row_range(first, count), panels_.row(panel),
            result.row_range(first, count).columns_from(panel * kPanelWidth, kPanelWidth),
            addend.shifted(first, panel * kPanelWidth),
            Prefetcher<Format>(panels_.row(panel + 1), panels_.columns, tile, tiles));
      }
    };
    parallel_items(blocks * panels_.rows * pieces, multiply, terms / kTermsWorthAThread);
  }

 private:
  // One tile, which the matrix's right edge may cut short.
  HWY_INLINE void multiply_strip(const ConstMatrix& left, const float* panel, const Matrix& result,
                                 const ConstMatrix& addend, Prefetcher<Format> prefetcher) const {
    if (result.columns == kPanelWidth) {
      multiply_rows(left, panel, result, addend, prefetcher);
      return;
    }
    HWY_ALIGN float floats[kTileRows * kPanelWidth] = {};
    const Matrix whole{floats, result.rows, kPanelWidth};
    const Matrix used = whole.column_range(0, result.columns);
    if (addend.data != nullptr)
      copy({addend.data, used.rows, used.columns, addend.row_stride}, used);
    multiply_rows(left, panel, whole, whole, prefetcher);
    copy(used, result);
  }

  template <int Rows = kTileRows>
  HWY_INLINE void multiply_rows(const ConstMatrix& left, const float* panel, const Matrix& result,
                                const ConstMatrix& addend, Prefetcher<Format> prefetcher) const {
    if (result.rows == Rows) {
      multiply_tile<Rows>(left, panel, result, addend, prefetcher);
    } else if constexpr (Rows > 1) {
      multiply_rows<Rows - 1>(left, panel, result, addend, prefetcher);
    }
  }

  template <int Rows>
  HWY_NOINLINE void multiply_tile(const ConstMatrix& left, const float* chunk, const Matrix& result,
                                  ConstMatrix addend, Prefetcher<Format> prefetcher) const {
    const int64_t stride = left.row_stride;
    const float* left_chunk = left.data;
    for (int64_t k = 0; k < depth_; k += step_) {
      Sums<hn::Vec<typename Format::SumTag>, Rows> sums;
      HWY_UNROLL(6) for (int r = 0; r < Rows; ++r) {
        HWY_UNROLL(4) for (int v = 0; v < kTileVectors; ++v) {
          sums.values[r][v] = hn::Zero(typename Format::SumTag());
          __builtin_prefetch(result.row(r) + v * kLanes);
        }
      }
      const float* terms = left_chunk + Format::kLeftHeader;
      const float* right = chunk + Format::kHeader;
      int64_t count = std::min(step_, depth_ - k);
      for (; count >= Format::kTerms; count -= Format::kTerms) {
        prefetcher.advance();
        Format::template add<Format::kTerms>(terms, stride, right, sums);
        terms += Format::left_floats(Format::kTerms);
        right += Format::kRowFloats;
      }
      if (count > 0) Format::template add<1>(terms, stride, right, sums);

      HWY_UNROLL(6) for (int r = 0; r < Rows; ++r) {
        HWY_UNROLL(4) for (int v = 0; v < kTileVectors; ++v) {
          Vector sum = Format::finish(sums.values[r][v], left_chunk + r * stride, chunk, v);
          if (addend.data != nullptr) sum += vector_at(addend.row(r), v);
          Whole{v * kLanes}.store(sum, result.row(r));
        }
      }
      addend = result;
      left_chunk += Format::kLeftHeader + Format::left_floats(step_);
      chunk += chunk_floats_;
    }
  }

  // The terms in all, and in a chunk.
  int64_t depth_, step_;
  int64_t chunk_floats_;
  Matrix panels_;
};

std::unique_ptr<PackedMatrix> pack_for_streaming(const Weights& right, Storage storage,
                                                 const PackedMatrix::Allocate& allocate) {
  if (storage == Storage::kInt8) return std::make_unique<StreamedMatrix<InInt8>>(right, allocate);
  if (storage == Storage::kFloat) return std::make_unique<StreamedMatrix<InFloat>>(right, allocate);
  return std::make_unique<StreamedMatrix<InBfloat16>>(right, allocate);
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

std::unique_ptr<PackedMatrix> pack_for_streaming(const Weights& right, Storage storage,
                                                 const PackedMatrix::Allocate& allocate) {
  HWY_EXPORT(pack_for_streaming);
  return HWY_DYNAMIC_DISPATCH(pack_for_streaming)(right, storage, allocate);
}

}  // namespace models::kernels
#endif
