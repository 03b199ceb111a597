// Cuts a matmul into blocks that fit the caches. The right operand is copied into panels one tile
// wide, a block of which fills part of the L2 cache; the left is read in place if it can be.
#include "models/kernels/matmul.hpp"

#include <utility>

#include "models/kernels/amx.hpp"
#include "models/kernels/layout.hpp"
#include "models/kernels/parallel.hpp"
#include "models/kernels/streamed.hpp"
#include "models/kernels/tiles.hpp"

namespace models::kernels {
namespace {

constexpr int64_t kBlockRows = 48;
constexpr int64_t kBlockColumns = 256;
// In 32-bit words.
constexpr int64_t kBlockDepth = 256;

struct Size {
  int64_t rows, columns;
};

// How the tiles take their operands: in 32-bit words, of one float or of two bfloat16.
class Format {
 public:
  explicit Format(Precision precision)
      : is_on_amx_(precision == Precision::kBfloat16 && can_use_amx()),
        is_paired_(is_on_amx_ || (precision == Precision::kBfloat16 && can_multiply_pairs())),
        panel_width_(tile_columns()) {}

  bool is_paired() const { return is_paired_; }
  int64_t tile_rows() const { return is_on_amx_ ? kAmxSide : kTileRows; }
  int64_t panel_width() const { return panel_width_; }
  int64_t terms_in_word() const { return is_paired_ ? 2 : 1; }
  int64_t words(int64_t depth) const { return divide_up(depth, terms_in_word()); }

  // The depth of a block, in terms: about equal parts of the whole, which only its end pads.
  int64_t step_through(int64_t depth) const {
    const int64_t part = divide_up(words(depth), divide_up(words(depth), kBlockDepth));
    return round_up(part, is_on_amx_ ? kAmxSide : 1) * terms_in_word();
  }

  // The shape of packed memory. One row more keeps the panels in different sets of the cache.
  Size panels_for(Size right) const {
    return {divide_up(right.columns, panel_width_), (words(right.rows) + 1) * panel_width_};
  }

  void pack(ConstMatrix right, Matrix panels) const {
    thread_local Scratch memory;
    cut_into_panels(is_paired_ ? pair_up(right, memory) : right, panel_width_, panels);
  }

  void matmul(ConstMatrix left, ConstMatrix panels, Matrix result, ConstMatrix addend) const {
    const auto on_pairs = is_on_amx_ ? matmul_small_on_amx : matmul_small_pairs;
    const auto on_panel = is_paired_ ? on_pairs : matmul_small;
    left = readable(left);
    for (int64_t p = 0; p < panels.rows; ++p) {
      const Matrix part = result.columns_from(p * panel_width_, panel_width_);
      on_panel(left, {panels.row(p), left.columns, part.columns, panel_width_}, part,
               addend.shifted(0, p * panel_width_));
    }
  }

 private:
  ConstMatrix readable(ConstMatrix left) const {
    thread_local Scratch memory;
    if (is_paired_) {
      const ConstMatrix pairs = pair_up(left.transposed(), memory).transposed();
      return is_on_amx_ ? with_contiguous_rows(pairs) : pairs;
    }
    if (left.column_stride == 1) return left;
    // Read in place, a transposed operand's columns would compete for a few sets of the cache.
    const Matrix near = memory.matrix(left.columns, kBlockRows).column_range(0, left.rows);
    copy(left.transposed(), near);
    return near.transposed();
  }

  static ConstMatrix with_contiguous_rows(ConstMatrix matrix) {
    if (matrix.column_stride == 1) return matrix;
    thread_local Scratch memory;
    const Matrix rows = memory.matrix(matrix.rows, matrix.columns);
    copy(matrix, rows);
    return rows;
  }

  bool is_on_amx_, is_paired_;
  int64_t panel_width_;
};

// The result as one rectangle for each thread, cut further into blocks. They are numbered rectangle
// by rectangle, and down each column of blocks, which shares its panels.
class Blocks {
 public:
  Blocks(Size whole, int64_t depth, Size tile) : whole_(whole) {
    constexpr int64_t kTermsWorthAThread = 1 << 18;
    const int64_t terms = std::max<int64_t>(whole.rows, tile.rows) * whole.columns * depth;
    const int64_t threads = std::clamp<int64_t>(terms / kTermsWorthAThread, 1, thread_count());
    const auto cut = [&](Size size, Size pieces) {
      return Size{round_up(divide_up(size.rows, pieces.rows), tile.rows),
                  round_up(divide_up(size.columns, pieces.columns), tile.columns)};
    };
    // The area is the work, and the sides are what must be read and packed for it.
    const auto cost = [](Size size) {
      return size.rows * size.columns + 8 * (size.rows + size.columns);
    };
    rectangle_size_ = cut(whole, {1, 1});
    for (int64_t across = 1; across <= threads; ++across) {
      const Size other = cut(whole, {threads / across, across});
      if (cost(other) < cost(rectangle_size_)) rectangle_size_ = other;
    }
    rectangle_grid_ = fit(whole, rectangle_size_);
    block_grid_ = fit(rectangle_size_, {kBlockRows, kBlockColumns});
    block_size_ = cut(rectangle_size_, block_grid_);
  }

  int64_t threads() const { return rectangle_grid_.rows * rectangle_grid_.columns; }
  int64_t count() const { return threads() * block_grid_.rows * block_grid_.columns; }

  bool share_panels() const { return block_grid_.rows > 1; }

  // At the result's edges, a size may be 0 or less.
  struct Block {
    int64_t top, first;
    Size size;
  };

  Block operator[](int64_t index) const {
    const int64_t column = index / block_grid_.rows;
    const int64_t rectangle = column / block_grid_.columns;
    const int64_t down = index % block_grid_.rows * block_size_.rows;
    const int64_t across = column % block_grid_.columns * block_size_.columns;
    const int64_t top = rectangle / rectangle_grid_.columns * rectangle_size_.rows + down;
    const int64_t first = rectangle % rectangle_grid_.columns * rectangle_size_.columns + across;
    return {top,
            first,
            {std::min({block_size_.rows, rectangle_size_.rows - down, whole_.rows - top}),
             std::min(
                 {block_size_.columns, rectangle_size_.columns - across, whole_.columns - first})}};
  }

 private:
  static Size fit(Size size, Size piece) {
    return {divide_up(size.rows, piece.rows), divide_up(size.columns, piece.columns)};
  }

  Size whole_, rectangle_size_{}, block_size_{};
  // The number of rectangles in the result, and of blocks in a rectangle, down and across.
  Size rectangle_grid_{}, block_grid_{};
};

// `panels_of(k, depth, first, columns)` gives that part of the right operand, on the thread that
// will use it.
template <class PanelsOf>
void matmul_blocks(const Format& format, ConstMatrix left, Matrix result, ConstMatrix addend,
                   const PanelsOf& panels_of) {
  const int64_t depth = left.columns;
  if (result.rows == 0 || result.columns == 0 || depth == 0) {
    matmul_small(left, {}, result, addend);
    return;
  }
  const int64_t step = format.step_through(depth);
  const Blocks blocks({result.rows, result.columns}, depth,
                      {format.tile_rows(), format.panel_width()});
  // Blocks that share panels must take each step of the depth together. Others need not wait.
  const int64_t stage = blocks.share_panels() ? step : depth;
  for (int64_t begin = 0; begin < depth; begin += stage) {
    run_workers(blocks.count(), blocks.threads(), [&](WorkQueue& queue) {
      ConstMatrix panels;
      std::pair<int64_t, int64_t> in_panels{-1, -1};
      while (const std::optional<int64_t> item = queue.take()) {
        const auto [top, first, size] = blocks[*item];
        if (size.rows <= 0 || size.columns <= 0) continue;
        const Matrix block = result.row_range(top, size.rows).column_range(first, size.columns);
        for (int64_t k = begin; k < std::min(begin + stage, depth); k += step) {
          const ConstMatrix slice = left.row_range(top, size.rows).columns_from(k, step);
          if (const std::pair wanted(k, first); std::exchange(in_panels, wanted) != wanted) {
            panels = panels_of(k, slice.columns, first, size.columns);
          }
          format.matmul(slice, panels, block,
                        k == 0 ? addend.shifted(top, first) : ConstMatrix(block));
        }
      }
    });
  }
}

// For the processor's own products of bfloat16.
class PairedMatrix : public PackedMatrix {
 public:
  PairedMatrix(const Weights& right, const Allocate& allocate) {
    const int64_t width = format_.panel_width();
    const Size shape = format_.panels_for({right.rows(), right.columns()});
    panels_ = {allocate(shape.rows * shape.columns), shape.rows, shape.columns};
    parallel_rows(shape.rows, shape.columns, [&](int64_t p) {
      thread_local Scratch memory;
      format_.pack(right.block(0, right.rows(), p * width, width, memory), panels_.row_range(p, 1));
    });
  }

  void matmul(ConstMatrix left, Matrix result, ConstMatrix addend) const override {
    const int64_t width = format_.panel_width();
    matmul_blocks(format_, left, result, addend,
                  [&](int64_t k, int64_t depth, int64_t first, int64_t columns) {
                    return panels_.row_range(first / width, divide_up(columns, width))
                        .column_range(format_.words(k) * width, format_.words(depth) * width);
                  });
  }

 private:
  Format format_{Precision::kBfloat16};
  Matrix panels_;
};

}  // namespace

void matmul(ConstMatrix left, const Weights& right, Matrix result, ConstMatrix addend,
            Precision precision) {
  const Format format(precision);
  matmul_blocks(format, left, result, addend,
                [&](int64_t k, int64_t depth, int64_t first, int64_t columns) {
                  thread_local Scratch block_memory;
                  thread_local Scratch panel_memory;
                  const Size shape = format.panels_for({depth, columns});
                  const Matrix panels = panel_memory.matrix(shape.rows, shape.columns);
                  format.pack(right.block(k, depth, first, columns, block_memory), panels);
                  return panels;
                });
}

int64_t terms_in_partial_sum(int64_t depth) {
  return Format(Precision::kFloat).step_through(depth);
}

std::unique_ptr<PackedMatrix> pack(const Weights& right, Precision precision,
                                   const PackedMatrix::Allocate& allocate) {
  if (Format(precision).is_paired()) return std::make_unique<PairedMatrix>(right, allocate);
  return pack_for_streaming(right, right.fits_bfloat16() ? Storage::kBfloat16 : Storage::kFloat,
                            allocate);
}

}  // namespace models::kernels
