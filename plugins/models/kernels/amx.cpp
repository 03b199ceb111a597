#include "models/kernels/amx.hpp"

#ifdef __x86_64__

#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "models/kernels/tiles.hpp"

#define WITH_AMX [[gnu::target("amx-tile,amx-bf16,avx512f")]]

namespace models::kernels {
namespace {

// Registers 0 to 3 hold a tile of the result, side by side.
constexpr int kTileColumns = 4 * kAmxSide;
using Sums = float[kAmxSide][kTileColumns];

// What `ldtilecfg` reads: all eight registers at their full size.
struct alignas(64) RegisterShapes {
  uint8_t palette = 1;
  uint8_t reserved[15]{};
  uint16_t row_bytes[16]{64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16]{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr RegisterShapes kRegisterShapes;

bool is_granted() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack.
  constexpr int kTileData = 18;
  return __builtin_cpu_supports("amx-bf16") &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

// A load reads whole registers, so a part at an operand's edge is copied and filled up with zeros.
template <int Columns>
class Padding {
 public:
  ConstMatrix whole(ConstMatrix part) {
    if (part.rows == kAmxSide && part.columns == Columns) return part;
    const Matrix padded{words_, kAmxSide, Columns};
    std::ranges::fill(words_, 0.0F);
    for (int64_t r = 0; r < part.rows; ++r) std::copy_n(part.row(r), part.columns, padded.row(r));
    return padded;
  }

 private:
  alignas(64) float words_[kAmxSide * Columns];
};

WITH_AMX void matmul_tile(ConstMatrix left, ConstMatrix panel, Sums& sums) {
  Padding<kAmxSide> left_edge;
  Padding<kTileColumns> right_edge;
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (int64_t k = 0; k < left.columns; k += kAmxSide) {
    const ConstMatrix slice = left.columns_from(k, kAmxSide);
    const ConstMatrix factors = left_edge.whole(slice);
    const ConstMatrix strip = right_edge.whole(panel.row_range(k, slice.columns));
    // GCC does not know that these loads read memory, and would drop the padding's stores.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    _tile_loadd(4, factors.data, factors.row_stride * sizeof(float));
    _tile_loadd(5, strip.data, strip.row_stride * sizeof(float));
    _tile_dpbf16ps(0, 4, 5);
    _tile_loadd(6, strip.data + 16, strip.row_stride * sizeof(float));
    _tile_dpbf16ps(1, 4, 6);
    _tile_loadd(7, strip.data + 32, strip.row_stride * sizeof(float));
    _tile_dpbf16ps(2, 4, 7);
    _tile_loadd(5, strip.data + 48, strip.row_stride * sizeof(float));
    _tile_dpbf16ps(3, 4, 5);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  _tile_stored(0, &sums[0][0], sizeof(sums[0]));
  _tile_stored(1, &sums[0][16], sizeof(sums[0]));
  _tile_stored(2, &sums[0][32], sizeof(sums[0]));
  _tile_stored(3, &sums[0][48], sizeof(sums[0]));
}

WITH_AMX void store_tile(const Sums& sums, Matrix result, ConstMatrix addend) {
  for (int64_t r = 0; r < result.rows; ++r) {
    for (int64_t c = 0; c < result.columns; c += kAmxSide) {
      const __mmask16 inside = (1U << std::min<int64_t>(result.columns - c, kAmxSide)) - 1;
      __m512 lanes = _mm512_load_ps(&sums[r][c]);
      if (addend.data != nullptr) lanes += _mm512_maskz_loadu_ps(inside, addend.row(r) + c);
      _mm512_mask_storeu_ps(result.row(r) + c, inside, lanes);
    }
  }
}

}  // namespace

bool can_use_amx() {
  if (tile_columns() != kTileColumns) return false;
  static const bool granted = is_granted();
  return granted;
}

WITH_AMX void matmul_small_on_amx(ConstMatrix left, ConstMatrix right, Matrix result,
                                  ConstMatrix addend) {
  // The registers are configured on every call, because LibTorch gives them other shapes.
  _tile_loadconfig(&kRegisterShapes);
  // The columns beyond `right` only reach sums that are not stored.
  const ConstMatrix panel = right.column_range(0, kTileColumns);
  alignas(64) Sums sums;
  for (int64_t top = 0; top < result.rows; top += kAmxSide) {
    const int64_t rows = std::min<int64_t>(result.rows - top, kAmxSide);
    matmul_tile(left.row_range(top, rows), panel, sums);
    store_tile(sums, result.row_range(top, rows), addend.shifted(top, 0));
  }
  _tile_release();
}

}  // namespace models::kernels

#else

#include <stdexcept>

namespace models::kernels {

bool can_use_amx() { return false; }

void matmul_small_on_amx(ConstMatrix /*left*/, ConstMatrix /*right*/, Matrix /*result*/,
                         ConstMatrix /*addend*/) {
  throw std::logic_error("only x86 has AMX");
}

}  // namespace models::kernels

#endif
