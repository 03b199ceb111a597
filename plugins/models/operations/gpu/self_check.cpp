#include "models/operations/gpu/self_check.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randn.h>

#include "models/operations/gpu/operations.hpp"

namespace models {
namespace {

// Makes an example's inputs, which have the same values on every device and in every dtype.
class ExampleInputs {
 public:
  ExampleInputs(at::Device device, at::ScalarType dtype) : device_(device), dtype_(dtype) {}

  // These two have gradients. Hidden states are float32, and weights have the dtype to check.
  at::Tensor hidden(at::IntArrayRef shape) { return tracked(constant(shape)); }
  at::Tensor weights(at::IntArrayRef shape) { return tracked(constant(shape).to(dtype_)); }

  // A linear layer's output. The kernel that reads it also sums the gradient of its bias.
  at::Tensor projected(const Operations& operations, int64_t rows, int64_t columns) {
    const Affine map{weights({columns, 8}), weights({columns})};
    return operations.linear(weights({rows, 8}).mul(4), map);
  }

  at::Tensor constant(at::IntArrayRef shape) {
    // Multiples of 1/64 that are this small fit 16 bits.
    return at::randn(shape, generator_).mul_(16).round_().div_(64).to(device_);
  }
  at::Tensor indices(int64_t count) const { return at::arange(count).to(device_); }

  std::shared_ptr<PackedAttentionMask> causal_mask(int32_t first, int32_t second) const {
    auto mask = std::make_shared<PackedAttentionMask>();
    mask->causal = true;
    mask->groups = {{{0, first}, {{0, first}}}, {{first, second}, {{first, second}}}};
    const at::Tensor offsets = at::arange(3, at::kInt).mul_(first);
    offsets[2] = first + second;
    mask->query_offsets = mask->key_offsets = offsets.to(device_);
    return mask;
  }

  // The result, then the gradient of each input, on the CPU.
  std::vector<at::Tensor> results(const at::Tensor& result) {
    std::vector<at::Tensor> all{result.detach()};
    if (result.requires_grad()) {
      result.backward(result.dim() == 0 ? at::Tensor() : constant(result.sizes()).type_as(result));
      for (const at::Tensor& input : inputs_) all.push_back(input.grad());
    }
    for (at::Tensor& each : all) each = each.to(at::kCPU, at::kFloat);
    return all;
  }

 private:
  at::Tensor tracked(const at::Tensor& input) {
    return inputs_.emplace_back(input.requires_grad_());
  }

  at::Device device_;
  at::ScalarType dtype_;
  at::Generator generator_ = at::detail::createCPUGenerator(1);
  std::vector<at::Tensor> inputs_;
};

struct KernelExample {
  GpuKernel kernel;
  const char* name;
  at::Tensor (*compute)(const Operations& operations, ExampleInputs& make);
};

constexpr Heads kExampleHeads{2, 1, 16};
constexpr int64_t kExampleQkv = 64;

// Braces fix the order in which the inputs are drawn.
const std::array<KernelExample, 10> kKernelExamples{{
    {GpuKernel::kWideProduct, "products into float32",
     [](const Operations& operations, ExampleInputs& make) {
       // The classes take two products, which are strided, and the second adds to the first's sum.
       const Affine head{make.weights({72, 40}), make.weights({72})};
       return operations.logits(make.hidden({5, 40}), head);
     }},
    {GpuKernel::kDropout, "dropout",
     [](const Operations& operations, ExampleInputs& make) {
       return operations.sum({make.hidden({3, 44}), make.weights({3, 44}), {0.25, {1, 2, 3}}});
     }},
    {GpuKernel::kNorm, "norms",
     [](const Operations& operations, ExampleInputs& make) {
       const Affine affine{make.weights({300}), make.weights({300})};
       const auto [sum, output] = operations.add_normalize(
           {make.hidden({3, 300}), make.projected(operations, 3, 300), {0.25, {1, 2, 3}}}, affine,
           {true, 1e-5}, true);
       return operations.normalize(sum.add(output), affine, {false, 1e-5});
     }},
    {GpuKernel::kActivation, "activations",
     [](const Operations& operations, ExampleInputs& make) {
       using enum Activation;
       std::vector<at::Tensor> outputs;
       for (const Activation activation :
            {kGelu, kGeluTanh, kRelu, kSquaredRelu, kSilu, kSwiglu, kGeglu}) {
         outputs.push_back(operations.activate(make.projected(operations, 3, 44), activation));
       }
       return at::cat(outputs, 1);
     }},
    {GpuKernel::kRotary, "rotary positions",
     [](const Operations& operations, ExampleInputs& make) {
       const Rotation rotation{make.constant({3, 12}), make.indices(3)};
       return operations.rotate(make.weights({3, kExampleQkv}), kExampleHeads, rotation);
     }},
    {GpuKernel::kJoin, "joining attention's gradients",
     [](const Operations& operations, ExampleInputs& make) {
       // A soft cap keeps the library's attention out of this check.
       return operations.attend(make.projected(operations, 12, kExampleQkv), {}, kExampleHeads,
                                {{.soft_cap = 30}}, make.causal_mask(5, 7), {});
     }},
    {GpuKernel::kPackedAttention, "attention over packed sequences",
     [](const Operations& operations, ExampleInputs& make) {
       const at::Tensor qkv = make.weights({12, kExampleQkv}).mul(4);
       const auto attend = [&](int64_t window) {
         return operations.attend(qkv, {}, kExampleHeads, {{.window = window}},
                                  make.causal_mask(5, 7), {});
       };
       return at::cat({attend(0), attend(3)});
     }},
    {GpuKernel::kCudnnAttention, "cuDNN's attention",
     [](const Operations& operations, ExampleInputs& make) {
       constexpr int64_t kLength = FlashAttention::kCudnnLengthUnit;
       return operations.attend(make.weights({2 * kLength, kExampleQkv}).mul(4), {}, kExampleHeads,
                                {}, make.causal_mask(kLength, kLength), {});
     }},
    {GpuKernel::kPagedAttention, "decoding",
     [](const Operations& operations, ExampleInputs& make) {
       const at::NoGradGuard no_gradients;
       const at::Tensor cache = make.weights({6, 2 * kExampleHeads.kv_width()}).mul(4);
       return operations.attend_cached(make.weights({2, kExampleQkv}).mul(4), cache, kExampleHeads,
                                       {}, {CacheSlots{{4, 0, 2}, {4, 5}}});
     }},
    {GpuKernel::kCrossEntropy, "cross-entropy",
     [](const Operations& operations, ExampleInputs& make) {
       const Unembedding head{{make.weights({301, 16}), make.weights({301})}};
       const at::Tensor weights = make.constant({3}).abs().to(at::kDouble);
       return operations.loss(make.hidden({3, 16}), head, make.indices(3), 0.1, weights);
     }},
}};

// What is wrong with the kernel, if anything.
std::optional<std::string> fault_of(const KernelExample& example, at::Device device,
                                    at::ScalarType dtype) {
  const at::AutoGradMode with_gradients(true);
  const auto results = [&](const Operations& operations, ExampleInputs make) {
    return make.results(example.compute(operations, make));
  };
  const std::vector<at::Tensor> expected = results(plain_operations(), {at::kCPU, at::kFloat});
  try {
    const std::vector<at::Tensor> actual =
        results(GpuOperations({example.kernel}), {device, dtype});
    // A few roundings to bfloat16's 8 bits, or to the 11 of float16 and TF32.
    const double tolerance = dtype == at::kBFloat16 ? 0.04 : 0.005;
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto error =
          actual.at(i).sub(expected[i]).abs().max().div(expected[i].abs().max()).item<double>();
      if (!(error <= tolerance)) return c10::str("its relative error is ", error);
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    const std::string message = error.what();
    return message.substr(0, message.find('\n'));
  }
}

std::set<GpuKernel> all_kernels() {
  std::set<GpuKernel> kernels;
  for (const KernelExample& example : kKernelExamples) kernels.insert(example.kernel);
  return kernels;
}

}  // namespace

const Operations& checked_gpu_operations(at::Device device, at::ScalarType dtype,
                                         const Warn& warn) {
  static GpuOperations operations(all_kernels());
  static std::set<at::ScalarType> checked;
  if (!checked.insert(dtype).second) return operations;
  for (const KernelExample& example : kKernelExamples) {
    if (!operations.uses(example.kernel)) continue;
    if (const std::optional<std::string> fault = fault_of(example, device, dtype)) {
      operations.stop_using(example.kernel);
      // The plain form would call the same kernels, for one sequence at a time.
      if (example.kernel == GpuKernel::kPackedAttention) FlashAttention::stop_using_on_gpus();
      warn(c10::str("the GPU's kernel for ", example.name, " differs from its plain form in ",
                    dtype, ", so the plain form is used, which is slower: ", *fault));
    }
  }
  return operations;
}

}  // namespace models
