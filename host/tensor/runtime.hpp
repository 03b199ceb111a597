// All that the host needs of LibTorch beyond its operators. The rest of the host does its maths as
// a portable plugin does, through th::Tensor, and so compiles without LibTorch's headers.
#pragma once

#include <functional>
#include <string>
#include <trainhost/tensor.hpp>

namespace trainhost {

const th_tensors& tensor_table();

// The host's TH_LIBTORCH_BUILD.
std::string_view libtorch_build();

// Call before any tensor is made.
void start_tensor_runtime(int threads, bool deterministic);
int thread_count();

// Runs `body(begin, end)` over [0, count) on LibTorch's threads, and passes on what it throws.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

// A tensor of its own, with its own version count, on a part of a flat tensor's memory.
th::Tensor carve(const th::Tensor& flat, int64_t offset, const th::Shape& shape);

// Its result does not depend on the number of threads.
double sum_of_squares(const th::Tensor& flat);

// Has autograd add the parameter's gradient to `buffer`.
void bind_gradient(const th::Tensor& parameter, const th::Tensor& buffer);

// How often the tensor has been written in place.
int64_t version_of(const th::Tensor& tensor);

bool is_differentiable(const th::Tensor& tensor);
void backward(const th::Tensor& loss);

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

// Names the plugin that this thread is calling, so that a gradient function which it attaches can
// be blamed on it later, when it fails in the backward pass.
class TensorUser {
 public:
  explicit TensorUser(const std::string& title) : outer_(std::exchange(current_, &title)) {}
  TensorUser(const TensorUser&) = delete;
  TensorUser& operator=(const TensorUser&) = delete;
  ~TensorUser() { current_ = outer_; }

  static std::string current() { return current_ == nullptr ? "host" : *current_; }

 private:
  static inline thread_local const std::string* current_ = nullptr;
  const std::string* outer_;
};

}  // namespace trainhost
