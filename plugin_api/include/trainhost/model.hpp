// A model's methods; model.h explains them.
//
//   void describe(th_model_info& info);
//   void declare(const th_model_setup& setup);
//   void bind(std::vector<th::Tensor> parameters);
//   std::vector<th::Tensor> forward(int32_t block, const th_batch& batch,
//                                   std::vector<th::Tensor> inputs);
//   th::Tensor logits(const th_head_input& input);
//   th::Tensor log_probs(const th_head_input& input);                                // optional
//   th::Tensor loss(const th_head_input& input, double smoothing, double scale);     // optional
//   double count_flops(const th_batch& batch, size_t labels);                        // optional
//   std::unique_ptr<th::DecoderCache> open(const th_batch& prompts, int32_t capacity);  // optional
//   void admit(th::DecoderCache& cache, const th_batch& prompts, int32_t capacity);  // optional
//   void weights_changed();                                                          // optional
//   void quantize(th_quantization quantization);                                     // optional
//   void use_adapters(bool is_on);                                                   // optional
//   void divide_tensors(th::Group group);                                            // optional
//   void divide_context(th::Group group);                                            // optional
#pragma once

#include <trainhost/model.h>

#include <functional>
#include <memory>
#include <trainhost/parallel.hpp>
#include <trainhost/parameter.hpp>
#include <trainhost/plugin.hpp>
#include <trainhost/record.hpp>

namespace th {

// The KV cache of one batch that is being generated; th_decoder explains the calls.
class DecoderCache {
 public:
  DecoderCache() = default;
  DecoderCache(const DecoderCache&) = delete;
  DecoderCache& operator=(const DecoderCache&) = delete;
  virtual ~DecoderCache() = default;

  virtual void advance(std::span<const int32_t> parents, TokenSpan tokens) = 0;
  virtual std::vector<Tensor> forward(int32_t block, std::vector<Tensor> inputs) = 0;
  virtual Tensor logits(const Tensor& hidden) = 0;
};

namespace detail {

inline std::vector<Tensor> share_all(const th_activations* inputs) {
  return th::share_all(std::begin(inputs->tensors), inputs->count);
}

inline void hand_over(std::vector<Tensor> made, th_activations* outputs) {
  if (made.size() > TH_MAX_ACTIVATIONS) throw std::logic_error("a block has too many outputs");
  for (Tensor& tensor : made) outputs->tensors[outputs->count++] = tensor.release();
}

template <class Class>
constexpr decltype(th_decoder::admit) admit_of() {
  if constexpr (requires { &Class::admit; }) {
    return [](void* instance, void* cache, const th_batch* prompts, int32_t capacity) {
      return on<Class>(instance, [&](Class& self) {
        self.admit(*static_cast<DecoderCache*>(cache), *prompts, capacity);
      });
    };
  }
  return nullptr;
}

template <class Class>
constexpr th_decoder kDecoder{
    sizeof(th_decoder),
    [](void* instance, const th_batch* prompts, int32_t capacity, void** cache) {
      return on<Class>(instance, [&](Class& self) {
        std::unique_ptr<DecoderCache> opened = self.open(*prompts, capacity);
        *cache = opened.release();
      });
    },
    [](void* /*instance*/, void* cache, const int32_t* parents, const int32_t* tokens,
       size_t rows) {
      return on<DecoderCache>(
          cache, [&](DecoderCache& self) { self.advance({parents, rows}, {tokens, rows}); });
    },
    [](void* /*instance*/, void* cache, int32_t block, const th_activations* inputs,
       th_activations* outputs) {
      return on<DecoderCache>(cache, [&](DecoderCache& self) {
        hand_over(self.forward(block, share_all(inputs)), outputs);
      });
    },
    [](void* /*instance*/, void* cache, th_tensor* hidden, th_tensor** logits) {
      return on<DecoderCache>(cache, [&](DecoderCache& self) {
        *logits = self.logits(Tensor::share(hidden)).release();
      });
    },
    [](void* /*instance*/, void* cache) {
      return on<DecoderCache>(cache, [](DecoderCache& self) { delete &self; });
    },
    admit_of<Class>()};

template <class Class, auto Method>
constexpr th_divisible kDivisible{
    sizeof(th_divisible), [](void* instance, const th_group* group) {
      return on<Class>(instance, [&](Class& self) { std::invoke(Method, self, Group(group)); });
    }};

template <class Class>
const void* model_extension(const char* id) {
  [[maybe_unused]] const std::string_view name = id;
  if constexpr (requires { &Class::open; }) {
    if (name == TH_DECODER) return &kDecoder<Class>;
  }
  if constexpr (requires { &Class::divide_tensors; }) {
    if (name == TH_TENSOR_PARALLEL) return &kDivisible<Class, &Class::divide_tensors>;
  }
  if constexpr (requires { &Class::divide_context; }) {
    if (name == TH_CONTEXT_PARALLEL) return &kDivisible<Class, &Class::divide_context>;
  }
  return nullptr;
}

}  // namespace detail

template <class Class>
th_plugin model(About about) {
  using detail::on;
  auto table = sized<th_model>();
  table.describe = [](void* instance, th_model_info* info) {
    return on<Class>(instance, [&](Class& self) { self.describe(*info); });
  };
  table.declare = [](void* instance, const th_model_setup* setup) {
    return on<Class>(instance, [&](Class& self) { self.declare(*setup); });
  };
  table.bind = [](void* instance, th_tensor* const* parameters, size_t count) {
    return on<Class>(instance, [&](Class& self) { self.bind(share_all(parameters, count)); });
  };
  table.forward = [](void* instance, int32_t block, const th_batch* batch,
                     const th_activations* inputs, th_activations* outputs) {
    return on<Class>(instance, [&](Class& self) {
      detail::hand_over(self.forward(block, *batch, detail::share_all(inputs)), outputs);
    });
  };
  table.logits = [](void* instance, const th_head_input* input, th_tensor** logits) {
    return on<Class>(instance, [&](Class& self) { *logits = self.logits(*input).release(); });
  };
  if constexpr (requires { &Class::log_probs; }) {
    table.log_probs = [](void* instance, const th_head_input* input, th_tensor** result) {
      return on<Class>(instance, [&](Class& self) { *result = self.log_probs(*input).release(); });
    };
  }
  if constexpr (requires { &Class::loss; }) {
    table.loss = [](void* instance, const th_head_input* input, double smoothing, double scale,
                    th_tensor** loss) {
      return on<Class>(instance,
                       [&](Class& self) { *loss = self.loss(*input, smoothing, scale).release(); });
    };
  }
  if constexpr (requires { &Class::count_flops; }) {
    table.count_flops = [](void* instance, const th_batch* batch, size_t labels, double* flops) {
      return on<Class>(instance, [&](Class& self) { *flops = self.count_flops(*batch, labels); });
    };
  }
  if constexpr (requires { &Class::weights_changed; }) {
    table.weights_changed = [](void* instance) {
      return on<Class>(instance, [](Class& self) { self.weights_changed(); });
    };
  }
  if constexpr (requires { &Class::quantize; }) {
    table.quantize = [](void* instance, th_quantization quantization) {
      return on<Class>(instance, [&](Class& self) { self.quantize(quantization); });
    };
  }
  if constexpr (requires { &Class::use_adapters; }) {
    table.use_adapters = [](void* instance, int32_t is_on) {
      return on<Class>(instance, [&](Class& self) { self.use_adapters(is_on != 0); });
    };
  }
  th_plugin plugin = detail::describe<Class>(TH_KIND_MODEL, std::move(about), table);
  plugin.extension = detail::model_extension<Class>;
  return plugin;
}

}  // namespace th
