// All that the host needs of LibTorch beyond its operators. The rest of the host does its maths as
// a portable plugin does, through th::Tensor, and so compiles without LibTorch's headers.
#pragma once

#include <functional>
#include <string>
#include <trainhost/tensor.hpp>

namespace trainhost {

enum class Place { kCpu, kDevice };

const th_tensors& tensor_table();

// The host's TH_LIBTORCH_BUILD.
std::string_view libtorch_build();

// Call before any tensor is made.
void start_tensor_runtime(int threads, bool deterministic);
int thread_count();

// `wanted` is "auto", "cpu" or "cuda". Each of a machine's ranks takes the GPU of its own index.
void choose_device(const std::string& wanted, int local_rank, int local_size, bool allows_tf32);
// "cpu", or such as "cuda:0 (NVIDIA H100)".
const std::string& device_name();
bool is_on_gpu();
// In bytes: those of the run's GPU, or on a CPU those of the machine.
int64_t available_device_memory();
int64_t total_device_memory();

// A function that does again what `work` does. On a GPU it is a CUDA graph, so it works on the very
// tensors that `work` would have, and `work` itself is only recorded.
std::function<void()> recorded(std::function<void()> work);

// Runs `body(begin, end)` over [0, count) on LibTorch's threads, and passes on what it throws.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

// A tensor of its own, with its own version count, on a part of a flat tensor's memory.
th::Tensor carve(const th::Tensor& flat, int64_t offset, const th::Shape& shape);

th::Tensor uninitialized(const th::Shape& shape, th_dtype dtype, Place place = Place::kDevice);
// The tensor itself if it is there.
th::Tensor on_cpu(const th::Tensor& tensor);

// Starts to copy a TH_F64 vector to the CPU. The result waits for that copy, and not for what the
// device is given afterwards.
std::function<std::vector<double>()> start_download(const th::Tensor& vector);

// Gives a tensor, under all its handles, these values and their dtype. It stays on its device.
void replace_values(const th::Tensor& tensor, const th::Tensor& values);

// Frees the memory of a flat tensor and of all that was carved from it, which keep their shapes.
void drop_memory(const th::Tensor& flat);
// Gives them new memory, uninitialised.
void restore_memory(const th::Tensor& flat);

// As a TH_F64 scalar. On the CPU it does not depend on the number of threads.
th::Tensor sum_of_squares(const th::Tensor& flat);

// Has autograd add the parameter's gradient to `buffer`, whose dtype may be wider.
void bind_gradient(const th::Tensor& parameter, const th::Tensor& buffer);
// The same values with no history. If they are floats, they may collect a gradient.
th::Tensor as_leaf(const th::Tensor& tensor, bool collects_gradient);
// Removes a leaf's gradient, which may be empty.
th::Tensor take_gradient(const th::Tensor& leaf);

// How often the tensor has been written in place.
int64_t version_of(const th::Tensor& tensor);
void mark_written(const th::Tensor& tensor);

bool is_differentiable(const th::Tensor& tensor);
void backward(const th::Tensor& loss);
void backward(const std::vector<th::Tensor>& outputs, const std::vector<th::Tensor>& gradients);

// Turns autograd off on this thread while it lives.
class NoGradients {
 public:
  NoGradients();
  NoGradients(const NoGradients&) = delete;
  NoGradients& operator=(const NoGradients&) = delete;
  ~NoGradients();

 private:
  bool was_enabled_;
};

}  // namespace trainhost
