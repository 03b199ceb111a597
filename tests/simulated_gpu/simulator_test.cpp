// The simulator catches the mistakes that a real GPU would punish.
#include <ATen/core/Tensor.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <c10/core/DeviceGuard.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>
#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "host/tensor/cuda.hpp"

// LibTorch's logging has a macro of this name too.
#undef CHECK
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace {

using Catch::Matchers::ContainsSubstring;
using trainhost::cuda::capture;
using Floats = std::vector<float>;

const at::Device kFirst(at::kCUDA, 0);
const at::Device kSecond(at::kCUDA, 1);

// {0, 1, 2}
at::Tensor ramp(at::Device device = kFirst) {
  return at::arange(3, at::dtype(at::kFloat).device(device));
}

Floats values_of(const at::Tensor& tensor) {
  const at::Tensor copy = tensor.detach().cpu().contiguous();
  return {copy.const_data_ptr<float>(), copy.const_data_ptr<float>() + copy.numel()};
}

bool is_all_nan(const at::Tensor& tensor) { return tensor.isnan().all().item<bool>(); }

// The signal that ends a process which reads the tensor's first element, or 0.
int signal_on_reading(const at::Tensor& tensor) {
  const volatile float* element = tensor.const_data_ptr<float>();
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGSEGV, SIG_DFL);
    _exit(*element == 0 ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace

TEST_CASE("The CPU cannot read device memory") {
  CHECK(signal_on_reading(ramp()) == SIGSEGV);
  CHECK(signal_on_reading(ramp().narrow(0, 1, 2)) == SIGSEGV);
  CHECK(signal_on_reading(ramp().cpu()) == 0);
}

TEST_CASE("New device memory is NaN") {
  CHECK(is_all_nan(at::empty({5}, kFirst)));
  CHECK(is_all_nan(at::empty({5}, at::dtype(at::kBFloat16).device(kFirst))));
}

TEST_CASE("Views share device memory, and follow a resize") {
  const at::Tensor whole = ramp();
  const at::Tensor tail = whole.narrow(0, 1, 2);
  tail.mul_(10);
  CHECK(values_of(whole) == Floats{0, 10, 20});
  whole.resize_({100000}).narrow(0, 2, 1).fill_(7);
  CHECK(values_of(tail) == Floats{10, 7});
}

TEST_CASE("Operands on two devices are refused") {
  const auto refused = ContainsSubstring("operands on two devices");
  const at::Tensor number = at::ones({});
  CHECK_THROWS_WITH(ramp().add(ramp(at::kCPU)), refused);
  CHECK_THROWS_WITH(ramp().add(ramp(kSecond)), refused);
  CHECK_THROWS_WITH(ramp().index_select(0, at::arange(2)), refused);
  CHECK_THROWS_WITH(ramp().index_select(0, number.to(at::kLong)), refused);
  CHECK_THROWS_WITH(number.add_(ramp().sum()), refused);

  CHECK(values_of(ramp().add(number)) == Floats{1, 2, 3});
  CHECK(values_of(ramp().add(ramp(kSecond).to(kFirst))) == Floats{0, 2, 4});
}

TEST_CASE("A new thread starts on the first device") {
  const c10::DeviceGuard on_second(kSecond);
  at::Tensor from_thread;
  std::thread([&] { from_thread = ramp(at::kCUDA); }).join();
  CHECK(ramp(at::kCUDA).device() == kSecond);
  CHECK(from_thread.device() == kFirst);
}

TEST_CASE("A capture computes nothing, and a replay repeats only the kernels") {
  const at::Tensor input = ramp();
  const at::Tensor sum = ramp().zero_();
  const at::Tensor factor = at::ones({}).mul(2);
  at::Tensor product;
  int calls = 0;
  const auto replay = capture([&] {
    ++calls;
    product = input.mul(factor);
    sum.add_(product);
  });
  CHECK(is_all_nan(product));
  CHECK(values_of(sum) == Floats{0, 0, 0});

  replay();
  CHECK(values_of(product) == Floats{0, 2, 4});
  input.fill_(1);
  factor.fill_(100);  // The graph has the number from the CPU as a constant.
  replay();
  CHECK(values_of(sum) == Floats{2, 4, 6});
  CHECK(calls == 1);
}

TEST_CASE("A capture includes the backward pass, but not another thread's work") {
  const at::Tensor weight = ramp().requires_grad_();
  weight.mutable_grad() = ramp().zero_();
  Floats read_meanwhile;
  const auto replay = capture([&] {
    weight.square().sum().backward();
    std::thread([&] { read_meanwhile = values_of(ramp()); }).join();
  });
  CHECK(read_meanwhile == Floats{0, 1, 2});
  CHECK(values_of(weight.grad()) == Floats{0, 0, 0});
  replay();
  replay();
  CHECK(values_of(weight.grad()) == Floats{0, 4, 8});
}

TEST_CASE("A captured backward pass cannot reach a node from before the capture") {
  const at::Tensor earlier = ramp().requires_grad_().square();
  CHECK_THROWS_WITH(capture([&] { earlier.sum().backward(); }),
                    ContainsSubstring("cannot wait for each other"));
}

TEST_CASE("A wait inside a capture is refused") {
  const auto refused = ContainsSubstring("waits for the device while a graph is being captured");
  const at::Tensor tensor = ramp();
  const at::Tensor pinned = at::empty({3}, at::TensorOptions().pinned_memory(true)).fill_(5);
  CHECK_THROWS_WITH(capture([&] { tensor.sum().item<float>(); }), refused);
  CHECK_THROWS_WITH(capture([&] { tensor.cpu(); }), refused);
  CHECK_THROWS_WITH(capture([&] { tensor.nonzero(); }), refused);
  CHECK_THROWS_WITH(capture([&] { tensor.index({tensor.gt(0)}); }), refused);
  CHECK_THROWS_WITH(capture([&] { tensor.copy_(pinned); }), refused);
  CHECK_THROWS_WITH(capture([&] { tensor.copy_(ramp(at::kCPU), /*non_blocking=*/true); }), refused);

  CHECK_NOTHROW(capture([&] { tensor.index({tensor.to(at::kLong)}); }));
  capture([&] { tensor.copy_(pinned, /*non_blocking=*/true); })();
  CHECK(values_of(tensor) == Floats{5, 5, 5});
}

TEST_CASE("A graph cannot be replayed once its input has been freed") {
  at::Tensor input = ramp();
  const auto replay = capture([&] { input.neg(); });
  CHECK_NOTHROW(replay());
  input = ramp();
  CHECK_THROWS_WITH(replay(), ContainsSubstring("memory that was freed"));
}

TEST_CASE("Attention keeps the contracts of CUDA's kernels") {
  const auto flash = [](const at::Tensor& q, const at::Tensor& kv) {
    return at::_flash_attention_forward(q, kv, kv, {}, {}, q.size(1), kv.size(1), /*dropout_p=*/0,
                                        /*is_causal=*/true, /*return_debug_mask=*/false);
  };
  const auto efficient = [](const at::Tensor& q, const at::Tensor& kv) {
    return at::_efficient_attention_forward(q, kv, kv, {}, {}, {}, {}, {}, /*dropout_p=*/0,
                                            /*custom_mask_type=*/1, /*compute_log_sumexp=*/true);
  };
  const at::Tensor full = at::ones({1, 5, 2, 8}, kFirst);
  const at::Tensor half = full.to(at::kHalf);
  CHECK(std::get<1>(flash(half, half.narrow(2, 0, 1))).sizes().equals({1, 2, 5}));
  CHECK(std::get<1>(efficient(full, full)).sizes().equals({1, 2, 32}));

  CHECK_THROWS_WITH(flash(full, full), ContainsSubstring("another dtype or head size"));
  CHECK_THROWS_WITH(flash(half.narrow(1, 0, 2), half), ContainsSubstring("under a causal mask"));
  CHECK_THROWS_WITH(at::_efficient_attention_forward(full, full, full, full, {}, {}, {}, {}, 0, 0),
                    ContainsSubstring("'bias'"));
  CHECK_THROWS_WITH(efficient(full, full.narrow(2, 0, 1)), ContainsSubstring("as many key heads"));
  CHECK_THROWS_WITH(at::_scaled_dot_product_flash_attention_for_cpu(full, full, full),
                    ContainsSubstring("'CUDA' backend"));
}

TEST_CASE("NCCL takes only contiguous tensors on its rank's device") {
  const auto group = trainhost::cuda::nccl(c10::make_intrusive<c10d::HashStore>(), /*rank=*/0,
                                           /*size=*/1, std::chrono::minutes(1));
  const auto all_reduce = [&](const at::Tensor& tensor) {
    std::vector tensors{tensor};
    group->allreduce(tensors)->wait();
  };
  CHECK_NOTHROW(all_reduce(ramp()));
  CHECK_THROWS_WITH(all_reduce(ramp(at::kCPU)), ContainsSubstring("on the CPU"));
  CHECK_THROWS_WITH(all_reduce(ramp(kSecond)), ContainsSubstring("two devices"));
  CHECK_THROWS_WITH(all_reduce(ramp().slice(0, 0, 3, 2)), ContainsSubstring("contiguous"));
}
