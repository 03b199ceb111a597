#include "host/tensor/runtime.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/Event.h>

#include "host/support/error.hpp"
#include "host/support/machine.hpp"
#include "host/tensor/cuda.hpp"
#include "host/tensor/services.hpp"

namespace trainhost {
namespace {

at::Device device = at::kCPU;
std::string name_of_device = "cpu";

}  // namespace

std::string_view libtorch_build() { return TH_LIBTORCH_BUILD; }

void start_tensor_runtime(int threads, bool deterministic) {
  th::detail::tensor_table = &tensor_table();
  use_own_allocator();
  at::set_num_threads(threads);
  if (deterministic) setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", 0);
  at::globalContext().setDeterministicAlgorithms(deterministic, false);
  at::globalContext().setDeterministicFillUninitializedMemory(false);
}

int thread_count() { return at::get_num_threads(); }

void choose_device(const std::string& wanted, int local_rank, int local_size, bool allows_tf32) {
  const int count = wanted == "cpu" ? 0 : cuda::device_count();
  if (count == 0 && wanted == "cuda") {
    refuse("{}", cuda::is_built() ? "no GPU can be used. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
                                  : "this trainhost was built without CUDA. Set TRAINHOST_CUDA=1 "
                                    "for tools/trainhost.");
  }
  if (count == 0) return;
  if (local_size > count || (count > 1 && local_rank >= count)) {
    refuse("this machine has more ranks than GPUs, of which there are {}", count);
  }
  device = at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(local_rank % count));
  name_of_device = fmt::format("{} ({})", device.str(), cuda::use_device(device.index()));
  at::globalContext().setAllowTF32CuBLAS(allows_tf32);
}

at::Device run_device() { return device; }

const std::string& device_name() { return name_of_device; }

bool is_on_gpu() { return device.is_cuda(); }

int64_t available_device_memory() {
  return is_on_gpu() ? cuda::free_and_total_memory().first : available_memory();
}

int64_t total_device_memory() {
  return is_on_gpu() ? cuda::free_and_total_memory().second : total_memory();
}

std::function<void()> recorded(std::function<void()> work) {
  return device.is_cuda() ? cuda::capture(work) : std::move(work);
}

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  at::parallel_for(0, count, grain, body);
}

th::Tensor carve(const th::Tensor& flat, int64_t offset, const th::Shape& shape) {
  const at::Tensor whole = th::unwrap(flat);
  return th::wrap(at::empty({0}, whole.options())
                      .set_(whole.storage(), whole.storage_offset() + offset, shape));
}

th::Tensor uninitialized(const th::Shape& shape, th_dtype dtype, Place place) {
  const at::TensorOptions options(scalar_type(dtype));
  return th::wrap(at::empty(shape, options.device(place == Place::kCpu ? at::kCPU : device)));
}

th::Tensor on_cpu(const th::Tensor& tensor) { return th::wrap(th::unwrap(tensor).cpu()); }

std::function<std::vector<double>()> start_download(const th::Tensor& vector) {
  if (!is_on_gpu()) return [vector] { return vector.to_vector<double>(); };
  const at::Tensor pinned = at::empty({vector.size()}, at::dtype(at::kDouble).pinned_memory(true));
  pinned.copy_(th::unwrap(vector), /*non_blocking=*/true);
  const auto copied = std::make_shared<c10::Event>(at::kCUDA);
  copied->record(c10::impl::VirtualGuardImpl(at::kCUDA).getStream(device));
  return [pinned, copied] {
    copied->synchronize();
    return th::wrap(pinned).to_vector<double>();
  };
}

void replace_values(const th::Tensor& tensor, const th::Tensor& values) {
  const at::Tensor replaced = th::unwrap(tensor);
  replaced.set_data(th::unwrap(values).to(replaced.device()));
}

void drop_memory(const th::Tensor& flat) {
  const at::Tensor tensor = th::unwrap(flat);
  tensor.storage().set_data_ptr_noswap(at::DataPtr(nullptr, tensor.device()));
  tensor.storage().set_nbytes(0);
}

void restore_memory(const th::Tensor& flat) {
  const at::Tensor tensor = th::unwrap(flat);
  const at::Storage& storage = tensor.storage();
  storage.set_data_ptr_noswap(storage.allocator()->allocate(tensor.nbytes()));
  storage.set_nbytes(tensor.nbytes());
}

th::Tensor sum_of_squares(const th::Tensor& flat) {
  if (!device.is_cpu()) {
    return th::wrap(at::linalg_vector_norm(th::unwrap(flat)).to(at::kDouble).square());
  }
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
  return th::wrap(at::scalar_tensor(std::accumulate(sums.begin(), sums.end(), 0.0), at::kDouble));
}

}  // namespace trainhost
