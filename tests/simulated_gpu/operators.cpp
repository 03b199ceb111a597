// One boxed kernel serves every operator: it runs the CPU's kernel on the operands' backing.
// LibTorch's own `cpu_fallback` copies the operands instead, and so cannot serve views.
#include "tests/simulated_gpu/operators.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <dlfcn.h>
#include <omp.h>
#include <torch/library.h>

#include <algorithm>

#include "tests/simulated_gpu/attention.hpp"
#include "tests/simulated_gpu/graph.hpp"
#include "tests/simulated_gpu/memory.hpp"
#include "tests/simulated_gpu/rules.hpp"
#include "tests/simulated_gpu/trace.hpp"
#include "tests/simulated_gpu/traffic.hpp"

namespace simulated_gpu {
namespace {

// Gives one call's arguments aliases on the CPU, and brings its results back to the device.
class Aliases {
 public:
  explicit Aliases(c10::Device device) : device_(device) {}

  void to_cpu(Stack& arguments) {
    for (c10::IValue& value : arguments) {
      if (value.isDevice()) value = c10::Device(c10::kCPU);
      if (value.isStorage()) value = storage_to_cpu(value.toStorage());
      replace_tensors(value, [&](const at::Tensor& tensor) {
        const at::Tensor alias =
            tensor.is_cpu() ? tensor : tensor_on(storage_to_cpu(tensor.storage()), tensor);
        tensors_.push_back({tensor, alias});
        return alias;
      });
    }
  }

  void to_device(Stack& results) const {
    // `resize_`, `set_` and operators with an `out` argument may have changed an argument's size.
    for (const auto& [storage, backing] : storages_) {
      if (storage.nbytes() != backing.nbytes()) rebind(storage, backing);
    }
    for (const auto& [tensor, alias] : tensors_) {
      if (tensor.is_cuda()) follow(tensor, alias);
    }
    for (c10::IValue& value : results) {
      replace_tensors(value, [&](const at::Tensor& result) {
        for (const auto& [tensor, alias] : tensors_) {
          if (alias.is_same(result)) return tensor;
        }
        return tensor_on(storage_to_device(result.storage()), result);
      });
    }
  }

 private:
  template <class Value>
  struct Pair {
    Value original;
    Value on_cpu;
  };

  c10::Storage storage_to_cpu(const c10::Storage& storage) {
    for (const auto& [original, backing] : storages_) {
      if (original.is_alias_of(storage)) return backing;
    }
    return storages_.emplace_back(storage, backing_of(storage)).on_cpu;
  }

  // A view shares the storage of an argument. Any other result has a new one.
  c10::Storage storage_to_device(const c10::Storage& storage) const {
    for (const auto& [original, backing] : storages_) {
      if (backing.is_alias_of(storage)) return original;
    }
    return storage_on(device_, storage);
  }

  // Writes only what has changed, since other threads may be reading the tensor.
  void follow(const at::Tensor& tensor, const at::Tensor& alias) const {
    c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
    const c10::Storage storage = storage_to_device(alias.storage());
    if (!tensor.storage().is_alias_of(storage)) impl.set_storage_keep_dtype(storage);
    if (tensor.sizes() != alias.sizes() || tensor.strides() != alias.strides() ||
        tensor.storage_offset() != alias.storage_offset()) {
      impl.set_sizes_and_strides(alias.sizes(), alias.strides(), alias.storage_offset());
    }
  }

  c10::Device device_;
  std::vector<Pair<c10::Storage>> storages_;
  std::vector<Pair<at::Tensor>> tensors_;
};

// Keeps this thread's kernels on one thread while it lives. The rounding of some depends on the
// number of threads, and a GPU's results do not depend on `run.threads`.
class SingleThreaded {
 public:
  SingleThreaded() : openmp_threads_(at::get_num_threads()), mkl_threads_(set_mkl_threads(1)) {
    omp_set_num_threads(1);
  }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded() {
    omp_set_num_threads(openmp_threads_);
    set_mkl_threads(mkl_threads_);
  }

 private:
  // Returns the previous number. Not every LibTorch uses MKL.
  static int set_mkl_threads(int count) {
    static const auto set =
        reinterpret_cast<int (*)(int)>(dlsym(RTLD_DEFAULT, "MKL_Set_Num_Threads_Local"));
    return set != nullptr ? set(count) : 0;
  }

  int openmp_threads_;
  int mkl_threads_;
};

// CUDA sums in a tree, and is far more exact than the CPU's running sum in fp32. Clipping would
// carry the CPU's error into the weights, so the norm is taken in fp64 and then rounded.
void vector_norm(const c10::OperatorHandle& op, Stack& stack) {
  const bool is_fp32 = stack[0].toTensor().scalar_type() == at::kFloat && stack.back().isNone();
  if (is_fp32) stack.back() = at::kDouble;  // The argument `dtype`.
  op.callBoxed(stack);
  if (is_fp32) stack[0] = stack[0].toTensor().to(at::kFloat);
}

// Only CUDA has this product of 16-bit matrices into a wider sum.
bool is_wide_product(const c10::OperatorHandle& op) {
  return name_of(op) == "addmm" && op.operator_name().overload_name == "dtype_out";
}

bool is_16_bit_product(const c10::OperatorHandle& op, const Stack& stack) {
  const std::string_view name = name_of(op);
  return (name == "mm" || name == "addmm" || name == "addmm_") &&
         stack[1].toTensor().element_size() == 2;
}

// CUDA sums in fp32. So does this, and on most CPUs it is also many times faster than 16 bits.
void product_in_fp32(const c10::OperatorHandle& op, Stack& stack) {
  const size_t first = name_of(op) == "mm" ? 0 : 1;
  const at::Tensor left = stack[first].toTensor();
  const at::Tensor right = stack[first + 1].toTensor();
  at::Tensor output;
  for (size_t i = 0; i < stack.size(); ++i) {
    if (is_written(op.schema().arguments()[i])) output = stack[i].toTensor();
  }
  if (!output.defined()) output = left.new_empty({left.size(0), right.size(1)});
  const at::ScalarType wanted = is_wide_product(op) ? at::kFloat : left.scalar_type();
  TORCH_CHECK(left.dtype() == right.dtype() && output.scalar_type() == wanted &&
                  stack[0].toTensor().scalar_type() == wanted,
              "simulated GPU: the dtypes of ", op.operator_name(), " do not match");
  const auto wide = [&](size_t index) { return stack[index].toTensor().to(at::kFloat); };
  const size_t beta = is_wide_product(op) ? 4 : 3;
  const at::Tensor result = first == 0 ? wide(0).mm(wide(1))
                                       : wide(0).addmm(wide(1), wide(2), stack[beta].toScalar(),
                                                       stack[beta + 1].toScalar());
  stack = {output.copy_(result)};
}

// The CPU's kernels draw from the CPU's generator, so the two swap their states for the call.
void draw_from_device_generator(const c10::OperatorHandle& op, Stack& stack) {
  const auto swap_states = [] {
    at::Generator of_cpu = at::globalContext().defaultGenerator(at::kCPU);
    at::Generator of_device = at::globalContext().defaultGenerator(at::kCUDA);
    const at::Tensor state = of_cpu.get_state();
    of_cpu.set_state(of_device.get_state());
    of_device.set_state(state);
  };
  swap_states();
  op.callBoxed(stack);
  swap_states();
}

// SIMULATED_GPU_FAULT names an operator whose results are to be wrong.
void inject_fault(const c10::OperatorHandle& op, Stack& stack, Kernel kernel) {
  const Stack arguments = stack;
  kernel(op, stack);
  std::vector<at::Tensor> written = tensors_in(stack);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_written(op.schema().arguments()[i])) continue;
    std::ranges::copy(tensors_in(arguments[i]), std::back_inserter(written));
  }
  for (const at::Tensor& tensor : written) {
    if (tensor.is_floating_point()) tensor.mul_(1.25);
  }
}

void compute(const c10::OperatorHandle& op, Stack& stack) {
  if (const Kernel stand_in = attention_stand_in(name_of(op))) {
    stand_in(op, stack);
  } else if (is_16_bit_product(op, stack)) {
    product_in_fp32(op, stack);
  } else if (name_of(op) == "linalg_vector_norm") {
    vector_norm(op, stack);
  } else if (op.hasTag(at::Tag::nondeterministic_seeded)) {
    draw_from_device_generator(op, stack);
  } else {
    op.callBoxed(stack);
  }
}

void run_on_cpu(const c10::OperatorHandle& op, Stack& stack) {
  const SingleThreaded single_threaded;
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  static const char* const faulty = std::getenv("SIMULATED_GPU_FAULT");
  if (faulty != nullptr && c10::toString(op.operator_name()) == faulty) {
    inject_fault(op, stack, compute);
  } else {
    compute(op, stack);
  }
  if (name_of(op).starts_with("empty")) poison(stack[0].toTensor().storage());
}

void launch(const c10::OperatorHandle& op, Stack* callers_stack) {
  Stack stack = torch::jit::pop(*callers_stack, op.schema().arguments().size());
  const c10::Device device = device_of_call(op, stack);
  Graph* const graph = Graph::capturing(device);
  const Stack traced_arguments = is_tracing() ? stack : Stack();
  if (waits_for_device(op, stack)) {
    TORCH_CHECK(graph == nullptr, "simulated GPU: ", op.operator_name(),
                " waits for the device while a graph is being captured");
    trace("wait", name_of(op));
  }

  if (name_of(op) == "copy_" && stack[0].toTensor().is_cpu()) {
    trace("download", std::to_string(stack[0].toTensor().numel()));
  }

  if (graph != nullptr) graph->bind_arguments(op, stack);
  Aliases aliases(device);
  aliases.to_cpu(stack);
  if (graph != nullptr) {
    graph->add(op, run_on_cpu, stack);
  } else {
    run_on_cpu(op, stack);
  }
  aliases.to_device(stack);
  if (const int64_t bytes = is_tracing() ? traffic_of(op, traced_arguments, stack) : 0) {
    trace("launch", c10::str(name_of(op), ' ', bytes));
  }
  std::ranges::move(stack, std::back_inserter(*callers_stack));
}

bool needs_kernel(const c10::OperatorHandle& op) {
  const std::string_view name = name_of(op);
  // LibTorch's `copy_` is one function for all devices, and knows that CUDA was not built.
  if (name == "copy_" || attention_stand_in(name) != nullptr || is_wide_product(op)) return true;
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  const bool is_for_cpu_only = has("_for_cpu") || has("mkldnn");
  return op.hasKernelForDispatchKey(c10::DispatchKey::CPU) && !is_for_cpu_only;
}

}  // namespace

void register_operators() {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const std::string space : {"aten", "trainhost"}) {
    // Destroying the library would remove its kernels.
    auto* library =
        new torch::Library(torch::Library::IMPL, space, c10::DispatchKey::CUDA, __FILE__, __LINE__);
    for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
      const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
      if (op && name.getNamespace() == space && needs_kernel(*op)) {
        library->impl(c10::toString(name).c_str(),
                      torch::CppFunction::makeFromBoxedFunction<&launch>());
      }
    }
  }
}

}  // namespace simulated_gpu
