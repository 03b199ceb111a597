#include "models/kernels/rows.hpp"

#include "models/kernels/parallel.hpp"
#include "models/kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "models/kernels/rows.cpp"
#include <hwy/foreach_target.h>

#include "models/kernels/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace models::kernels::HWY_NAMESPACE {
namespace {

void add_dropped(ConstMatrix residual, ConstMatrix input, const Dropout& dropout, Matrix output) {
  parallel_rows(input.rows, input.columns, [&](int64_t row) HWY_ATTR {
    const float* base = residual.data != nullptr ? residual.row(row) : nullptr;
    const float* branch = input.row(row);
    float* result = output.row(row);
    if (!dropout) {
      for_vectors(input.columns,
                  [&](auto at) HWY_ATTR { at.store(at.load(base) + at.load(branch), result); });
      return;
    }
    const DropoutMask mask(dropout, row);
    for_vectors(input.columns, [&](auto at) HWY_ATTR {
      const Vector kept = at.load(branch) * mask.from(at.first);
      at.store(base != nullptr ? at.load(base) + kept : kept, result);
    });
  });
}

void add_column_sums(ConstMatrix matrix, float* sums) {
  constexpr int64_t kRowsInChunk = 64;
  thread_local Scratch memory;
  const Matrix partial = memory.matrix(divide_up(matrix.rows, kRowsInChunk), matrix.columns);
  parallel_rows(partial.rows, kRowsInChunk * matrix.columns, [&](int64_t chunk) HWY_ATTR {
    std::fill_n(partial.row(chunk), partial.columns, 0.0F);
    const int64_t end = std::min(matrix.rows, (chunk + 1) * kRowsInChunk);
    for (int64_t row = chunk * kRowsInChunk; row < end; ++row) {
      add_scaled(partial.row(chunk), matrix.row(row), 1, matrix.columns);
    }
  });
  for (int64_t chunk = 0; chunk < partial.rows; ++chunk) {
    add_scaled(sums, partial.row(chunk), 1, matrix.columns);
  }
}

void add_from_table(ConstMatrix table, const int64_t* indices, float scale, Matrix rows) {
  parallel_rows(rows.rows, rows.columns, [&](int64_t row) HWY_ATTR {
    add_scaled(rows.row(row), table.row(indices[row]), scale, rows.columns);
  });
}

// This runs on one thread, because several rows may have the same index.
void add_to_table(ConstMatrix rows, const int64_t* indices, float scale, Matrix table) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    add_scaled(table.row(indices[row]), rows.row(row), scale, rows.columns);
  }
}

void rotate(ConstMatrix input, ConstMatrix rope_cache, const int64_t* positions, int64_t heads,
            int64_t head_size, float sign, Matrix output) {
  const int64_t pairs = rope_cache.columns / 2;
  parallel_rows(input.rows, input.columns, [&](int64_t row) HWY_ATTR {
    std::copy_n(input.row(row), input.columns, output.row(row));
    const float* cos_sin = rope_cache.row(positions[row]);
    for (int64_t head = 0; head < heads; ++head) {
      const float* from = input.row(row) + head * head_size;
      float* to = output.row(row) + head * head_size;
      for_vectors(pairs, [&](auto at) HWY_ATTR {
        const Vector cosine = at.load(cos_sin);
        const Vector sine = at.load(cos_sin + pairs) * all(sign);
        const Vector x = at.load(from);
        const Vector y = at.load(from + pairs);
        at.store(hn::NegMulAdd(y, sine, x * cosine), to);
        at.store(hn::MulAdd(x, sine, y * cosine), to + pairs);
      });
    }
  });
}

}  // namespace
}  // namespace models::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace models::kernels {

void add_dropped(ConstMatrix residual, ConstMatrix input, const Dropout& dropout, Matrix output) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(add_dropped)(residual, input, dropout, output);
}

void add_column_sums(ConstMatrix matrix, float* sums) {
  if (sums == nullptr) return;
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(add_column_sums)(matrix, sums);
}

void add_from_table(ConstMatrix table, const int64_t* indices, float scale, Matrix rows) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(add_from_table)(table, indices, scale, rows);
}

void add_to_table(ConstMatrix rows, const int64_t* indices, float scale, Matrix table) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(add_to_table)(rows, indices, scale, table);
}

void copy_to_table(ConstMatrix rows, const int64_t* indices, Matrix table) {
  parallel_rows(rows.rows, rows.columns, [&](int64_t row) {
    std::copy_n(rows.row(row), rows.columns, table.row(indices[row]));
  });
}

void rotate(ConstMatrix input, ConstMatrix rope_cache, const int64_t* positions, int64_t heads,
            int64_t head_size, float sign, Matrix output) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(rotate)
  (input, rope_cache, positions, heads, head_size, sign, output);
}

}  // namespace models::kernels
#endif
