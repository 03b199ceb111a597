// An owning tensor handle, and ATen's operators by name, without LibTorch's headers:
//
//   const th::Tensor loss = th::call("log_sigmoid", margin).call("neg").call("sum");
//   const th::Tensor y = x.call("add.Tensor", bias, th::keyword("alpha", 0.5));
#pragma once

#include <trainhost/tensor.h>

#include <array>
#include <atomic>
#include <concepts>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <trainhost/error.hpp>
#include <vector>

namespace th {

using Shape = std::vector<int64_t>;

namespace detail {
// Each library has its own copy, set when the host first creates an instance.
__attribute__((visibility("hidden"))) inline std::atomic<const th_tensors*> tensor_table;
}  // namespace detail

inline const th_tensors& tensors() { return *detail::tensor_table.load(std::memory_order_relaxed); }

template <class Element>
constexpr th_dtype dtype_of() {
  if constexpr (std::is_same_v<Element, float>) {
    return TH_F32;
  } else if constexpr (std::is_same_v<Element, double>)
    return TH_F64;
  else if constexpr (std::is_same_v<Element, int32_t>)
    return TH_I32;
  else if constexpr (std::is_same_v<Element, int64_t>)
    return TH_I64;
  else {
    static_assert(std::is_same_v<Element, uint8_t> || std::is_same_v<Element, char>);
    return TH_U8;
  }
}

// A dtype as an operator's argument.
struct Dtype {
  th_dtype value;
};

class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor& other) : Tensor(share(other.handle_)) {}
  Tensor(Tensor&& other) noexcept : handle_(other.release()) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Tensor() {
    if (handle_ != nullptr) tensors().release(handle_);
  }

  // `adopt` takes over an owned handle. `share` adds a reference to a borrowed one.
  static Tensor adopt(th_tensor* handle) { return Tensor(handle); }
  static Tensor share(th_tensor* handle) {
    return Tensor(handle == nullptr ? nullptr : tensors().retain(handle));
  }

  // Makes a tensor from an ABI call that sets an owned handle.
  template <class Call>
  static Tensor from(Call&& call) {
    Tensor made;
    std::forward<Call>(call)(&made.handle_);
    return made;
  }

  static Tensor zeros(const Shape& shape, th_dtype dtype = TH_F32) {
    return from([&](th_tensor** made) {
      check(tensors().create(dtype, shape.data(), shape.size(), nullptr, made));
    });
  }

  // A one-dimensional copy of a contiguous container.
  template <class Container>
  static Tensor of(const Container& items) {
    const auto size = static_cast<int64_t>(std::size(items));
    constexpr th_dtype dtype = dtype_of<std::remove_cvref_t<decltype(*std::data(items))>>();
    return from([&](th_tensor** made) {
      check(tensors().create(dtype, &size, 1, std::data(items), made));
    });
  }

  explicit operator bool() const { return handle_ != nullptr; }
  th_tensor* get() const { return handle_; }
  th_tensor* release() { return std::exchange(handle_, nullptr); }

  th_dtype dtype() const { return tensors().layout(handle_).dtype; }
  Shape shape() const {
    const th_layout layout = tensors().layout(handle_);
    return {layout.shape, layout.shape + layout.rank};
  }
  int64_t size() const {
    const th_layout layout = tensors().layout(handle_);
    return std::reduce(layout.shape, layout.shape + layout.rank, int64_t{1}, std::multiplies{});
  }

  // The elements in place. The tensor must be contiguous, on the CPU and of this type.
  template <class Element>
  std::span<Element> elements() const {
    const th_layout layout = tensors().layout(handle_);
    const auto count = static_cast<size_t>(size());
    if (layout.dtype != dtype_of<Element>() || (layout.data == nullptr && count > 0)) {
      throw std::logic_error("the tensor is not contiguous CPU memory of the expected type");
    }
    return {static_cast<Element*>(layout.data), count};
  }

  // A copy of the elements, converted, from any device.
  template <class Element>
  std::vector<Element> to_vector() const;
  double item() const { return to_vector<double>().at(0); }

  // The operator `name` with this tensor as its first argument.
  template <class... Arguments>
  Tensor call(const char* name, const Arguments&... arguments) const;

 private:
  explicit Tensor(th_tensor* handle) : handle_(handle) {}

  th_tensor* handle_ = nullptr;
};

namespace detail {

inline th_argument argument(const th_argument& made) { return made; }
inline th_argument argument(std::nullopt_t /*none*/) { return {}; }
inline th_argument argument(const Tensor& tensor) {
  return tensor ? th_tensor_argument(tensor.get()) : th_argument{};
}
inline th_argument argument(std::floating_point auto number) { return th_float_argument(number); }
template <std::integral Integer>
th_argument argument(Integer integer) {
  th_argument made = th_int_argument(static_cast<int64_t>(integer));
  if constexpr (std::is_same_v<Integer, bool>) made.type = TH_ARGUMENT_BOOL;
  return made;
}
inline th_argument argument(Dtype dtype) {
  return {TH_ARGUMENT_DTYPE, nullptr, nullptr, dtype.value, 0, nullptr, 0};
}
inline th_argument argument(std::string_view text) {
  return {TH_ARGUMENT_STRING, nullptr, nullptr, 0, 0, text.data(), text.size()};
}
inline th_argument argument(const Shape& integers) {
  return {TH_ARGUMENT_INTS, nullptr, nullptr, 0, 0, integers.data(), integers.size()};
}
inline th_argument argument(const std::vector<Tensor>& list) {
  static_assert(sizeof(Tensor) == sizeof(th_tensor*));
  return {TH_ARGUMENT_TENSORS, nullptr, nullptr, 0, 0, list.data(), list.size()};
}

}  // namespace detail

// An argument by its name in the operator's schema. It borrows `value`: use it within the call.
template <class Value>
th_argument keyword(const char* name, const Value& value) {
  th_argument made = detail::argument(value);
  made.keyword = name;
  return made;
}

// An operator's first `Count` results.
template <size_t Count, class... Arguments>
std::array<Tensor, Count> call_for(const char* name, const Arguments&... arguments) {
  const std::array<th_argument, sizeof...(Arguments)> packed{detail::argument(arguments)...};
  std::array<th_tensor*, Count> handles{};
  check(tensors().call(name, packed.data(), packed.size(), handles.data(), Count));
  std::array<Tensor, Count> results;
  std::ranges::transform(handles, results.begin(), Tensor::adopt);
  return results;
}

template <class... Arguments>
Tensor call(const char* name, const Arguments&... arguments) {
  return std::move(call_for<1>(name, arguments...)[0]);
}

template <class... Arguments>
Tensor Tensor::call(const char* name, const Arguments&... arguments) const {
  return th::call(name, *this, arguments...);
}

template <class Element>
std::vector<Element> Tensor::to_vector() const {
  const Tensor copy =
      call("detach").call("to.device", "cpu", Dtype{dtype_of<Element>()}).call("contiguous");
  const std::span<Element> items = copy.elements<Element>();
  return {items.begin(), items.end()};
}

// Maps the output's gradient to one for each input; an empty tensor stands for none.
using Backward = std::function<std::vector<Tensor>(const Tensor& output_gradient)>;

// `value` as a function of `inputs` with a hand-written derivative.
inline Tensor with_gradient(const Tensor& value, const std::vector<Tensor>& inputs,
                            Backward backward) {
  struct Context {
    Backward backward;
    size_t input_count;

    void run(th_tensor* output_gradient, th_tensor** input_gradients) const {
      std::vector<Tensor> gradients = backward(Tensor::share(output_gradient));
      if (gradients.size() != input_count) {
        throw std::logic_error("a backward function must give one gradient for each input");
      }
      for (size_t i = 0; i < input_count; ++i) input_gradients[i] = gradients[i].release();
    }
  };
  std::vector<th_tensor*> handles(inputs.size());
  std::ranges::transform(inputs, handles.begin(), &Tensor::get);
  const th_gradient gradient{sizeof(th_gradient), new Context{std::move(backward), inputs.size()},
                             callback<&Context::run>,
                             [](void* context) { delete static_cast<Context*>(context); }};
  return Tensor::from([&](th_tensor** result) {
    check(
        tensors().attach_gradient(value.get(), handles.data(), handles.size(), &gradient, result));
  });
}

}  // namespace th
