#include "host/tensor/runtime.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include <trainhost/native.hpp>

namespace trainhost {

std::string_view libtorch_build() { return TH_LIBTORCH_BUILD; }

void start_tensor_runtime(int threads, bool deterministic) {
  th::detail::tensor_table = &tensor_table();
  at::set_num_threads(threads);
  at::globalContext().setDeterministicAlgorithms(deterministic, false);
  at::globalContext().setDeterministicFillUninitializedMemory(false);
}

int thread_count() { return at::get_num_threads(); }

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  at::parallel_for(0, count, grain, body);
}

th::Tensor carve(const th::Tensor& flat, int64_t offset, const th::Shape& shape) {
  const at::Tensor whole = th::unwrap(flat);
  return th::wrap(at::empty({0}, whole.options()).set_(whole.storage(), offset, shape));
}

double sum_of_squares(const th::Tensor& flat) {
  // Short runs are summed in floats, which vectorises, and their sums in doubles, which is exact
  // enough for billions of elements.
  constexpr int64_t kRun = 4096;
  const std::span<const float> values = flat.elements<float>();
  const int64_t size = std::ssize(values);
  std::vector<double> sums((size + kRun - 1) / kRun);
  at::parallel_for(0, std::ssize(sums), 16, [&](int64_t first, int64_t last) {
    for (int64_t run = first; run < last; ++run) {
      const float* part = &values[run * kRun];
      const int64_t count = std::min(kRun, size - run * kRun);
      float sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
      for (int64_t i = 0; i < count; ++i) sum += part[i] * part[i];
      sums[run] = sum;
    }
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

}  // namespace trainhost
