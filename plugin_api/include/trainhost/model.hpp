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
//   std::unique_ptr<th::DecoderCache> open(const th_batch& prompts, int32_t capacity,
//                                          th::Tensor& logits);                      // optional
#pragma once

#include <trainhost/model.h>

#include <memory>
#include <trainhost/parameter.hpp>
#include <trainhost/plugin.hpp>
#include <trainhost/record.hpp>

namespace th {

class DecoderCache {
 public:
  DecoderCache() = default;
  DecoderCache(const DecoderCache&) = delete;
  DecoderCache& operator=(const DecoderCache&) = delete;
  virtual ~DecoderCache() = default;

  // Returns the new rows' logits.
  virtual Tensor advance(std::span<const int32_t> parents, TokenSpan tokens) = 0;
};

namespace detail {

template <class Class>
const void* model_extension(const char* id) {
  static constexpr th_decoder decoder{
      sizeof(th_decoder),
      [](void* instance, const th_batch* prompts, int32_t capacity, void** cache,
         th_tensor** logits) {
        return on<Class>(instance, [&](Class& self) {
          Tensor first;
          std::unique_ptr<DecoderCache> opened = self.open(*prompts, capacity, first);
          *cache = opened.release();
          *logits = first.release();
        });
      },
      [](void* /*instance*/, void* cache, const int32_t* parents, const int32_t* tokens,
         size_t rows, th_tensor** logits) {
        return on<DecoderCache>(cache, [&](DecoderCache& self) {
          *logits = self.advance({parents, rows}, {tokens, rows}).release();
        });
      },
      [](void* /*instance*/, void* cache) {
        return on<DecoderCache>(cache, [](DecoderCache& self) { delete &self; });
      }};
  return std::string_view(id) == TH_DECODER ? &decoder : nullptr;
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
      std::vector<Tensor> made =
          self.forward(block, *batch, share_all(std::begin(inputs->tensors), inputs->count));
      if (made.size() > TH_MAX_ACTIVATIONS) throw std::logic_error("a block has too many outputs");
      for (Tensor& tensor : made) outputs->tensors[outputs->count++] = tensor.release();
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
  th_plugin plugin = detail::describe<Class>(TH_KIND_MODEL, std::move(about), table);
  if constexpr (requires { &Class::open; }) plugin.extension = detail::model_extension<Class>;
  return plugin;
}

}  // namespace th
