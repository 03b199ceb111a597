// The class behind gpt, bert and transformer: an encoder, decoders, or both, as a chain of blocks.
// The encoder's blocks come first. Those of a side that a batch does not use hand on what they got.
#include <trainhost/model.hpp>
#include <trainhost/native.hpp>

#include "models/adapters.hpp"
#include "models/huggingface/exchange.hpp"
#include "models/kernels/targets.hpp"
#include "models/layers/decoding.hpp"
#include "models/layers/ring.hpp"
#include "models/operations/flash.hpp"

namespace models {
namespace {

class Model {
 public:
  Model(const th::Host& host, Sides sides)
      : host_(host),
        form_(host, sides),
        encoder_blocks_(Stack::block_count(form_.encoder_layers)),
        blocks_(encoder_blocks_ + Stack::block_count(form_.decoder_layers)) {
    kernels::obey_simd_limit();
  }

  void describe(th_model_info& info) const {
    const bool encodes = form_.encoder_layers > 0;
    const bool decodes = form_.decoder_layers > 0;
    if (encodes) info.abilities |= TH_MODEL_BIDIRECTIONAL;
    if (decodes) info.abilities |= TH_MODEL_CAUSAL;
    if (encodes && decodes) info.abilities |= TH_MODEL_ENCODER_DECODER;
    info.context = form_.context;
    info.width = static_cast<int32_t>(form_.width);
    info.block_count = blocks_;
    // A sublayer keeps its input and that input's norm, and what its two linear maps are between.
    const int64_t attention = 4 * form_.width + 2 * form_.heads.kv_width();
    const int64_t mlp =
        2 * form_.width + form_.ffn * (form_.activation == Activation::kSwiglu ? 3 : 2);
    info.activations_per_token =
        std::max(form_.encoder_layers * (attention + mlp),
                 form_.decoder_layers * ((encodes ? 2 : 1) * attention + mlp));
    info.is_replayable = is_replayable();
  }

  void divide_tensors(th::Group group) {
    form_.divide(group.rank(), group.size());
    tensor_ranks_.emplace(group);
  }

  void declare(const th_model_setup& setup) {
    vocab_size_ = setup.vocab_size;
    is_memory_short_ = setup.is_memory_short != 0;
    if (tensor_ranks_) {
      if (setup.vocab_size < tensor_ranks_->count()) {
        throw th::InputError("parallel.tensor exceeds the " + std::to_string(setup.vocab_size) +
                             " tokens of the vocabulary");
      }
      backend_.division = {*tensor_ranks_, setup.vocab_size};
    }
    languages_.assign(setup.languages, setup.languages + setup.language_count);
    if (form_.separate_decoders && languages_.empty()) {
      throw th::OptionError("separate_decoders", "needs languages, and no task names any");
    }
    if (form_.language_embeddings && languages_.empty()) {
      host_.note("no task names a language, so there are no language embeddings");
    }
    if (form_.encoder_layers > 0) {
      encoder_.emplace(StackPlan{.form = &form_,
                                 .setup = &setup,
                                 .members = &members_,
                                 .name = "encoder",
                                 .relatives = {"decoder"},
                                 .layers = form_.encoder_layers,
                                 .first_block = 0,
                                 .head_block = blocks_ - 1,
                                 .embeds_spans = form_.span_labels > 0});
    }
    if (form_.decoder_layers > 0) declare_decoders(setup);
  }

  void bind(const std::vector<th::Tensor>& parameters) {
    for (size_t i = 0; i < members_.size(); ++i) *members_[i].tensor = th::unwrap(parameters.at(i));
    const bool fuses = std::ranges::all_of(
        members_, [](const Member& member) { return can_fuse(*member.tensor); });
    backend_.undivided = fuses ? &fused_operations() : &plain_operations();
    if (encoder_) encoder_->bind();
    for (Stack& decoder : decoders_) decoder.bind();
  }

  std::vector<th::Tensor> forward(int32_t block, const th_batch& batch,
                                  std::vector<th::Tensor> inputs) {
    if (block == 0) check_spans(batch);
    const bool encoding = block < encoder_blocks_;
    const th_pack* pack = encoding ? batch.bidirectional : batch.causal;
    if (pack == nullptr) return inputs;
    const Stack& stack = encoding ? encoder() : decoder_for(*pack);
    return stack.forward(block, *pass_over(batch, *pack), std::move(inputs));
  }

  th::Tensor logits(const th_head_input& input) const {
    return th::wrap(operations_for(input)->logits(rows_for(input), head_for(input)));
  }

  th::Tensor log_probs(const th_head_input& input) const {
    return th::wrap(
        operations_for(input)->log_probs(rows_for(input), head_for(input), dense(input.labels)));
  }

  th::Tensor loss(const th_head_input& input, double smoothing, double scale) const {
    return th::wrap(operations_for(input)->loss(rows_for(input), head_for(input),
                                                dense(input.labels), smoothing, scale));
  }

  double count_flops(const th_batch& batch, size_t labels) const {
    return form_.flops(batch, labels, vocab_size_);
  }

  void write_for_huggingface(const th_sink* config, const th_weight_sink* sink) const {
    huggingface::Weights weights;
    for (const auto& [declared, tensor] : members_) {
      if (declared.tied_to.empty()) weights[declared.name] = {declared, th::wrap(*tensor)};
    }
    huggingface::write(host_, form_, vocab_size_, weights, config, sink);
  }

  std::unique_ptr<th::DecoderCache> open(const th_batch& prompts, int32_t /*capacity*/) {
    if (decoders_.empty()) throw th::InputError("a model without a decoder cannot generate");
    check_spans(prompts);
    const bool packs = backend_.undivided == &fused_operations() && !is_memory_short_;
    return std::make_unique<Decoding>(form_,
                                      prompts.bidirectional != nullptr ? &encoder() : nullptr,
                                      decoder_for(*prompts.causal), prompts, backend_,
                                      packs ? fused_decoding_operations() : nullptr);
  }

 protected:
  void join_ring(th::Group group) { ring_.emplace(group); }

 private:
  static at::Tensor dense(th_tensor* handle) { return th::unwrap(handle).contiguous(); }

  // A recording would miss whatever the CPU draws, reads from the batch, or sends to the device.
  bool is_replayable() const {
    const bool draws = form_.dropout > 0 || form_.attention_dropout > 0 || form_.layer_drop > 0;
    const bool has_sources = form_.encoder_layers > 0 && form_.decoder_layers > 0;
    const bool reads = has_sources || form_.span_labels > 0;
    return !draws && !reads && Flash::suits_gpus(form_.heads.size);
  }

  std::unique_ptr<Pass> pass_over(const th_batch& batch, const th_pack& pack) const {
    if (batch.holders == nullptr) return std::make_unique<PackedPass>(form_, backend_, batch, pack);
    if (!ring_) throw std::logic_error("a batch is divided by context, but the model is not");
    return std::make_unique<RingPass>(form_, backend_, batch, *ring_);
  }

  std::shared_ptr<const Operations> operations_for(const th_head_input& input) const {
    return backend_.for_tokens(th::unwrap(input.hidden).size(0));
  }

  void declare_decoders(const th_model_setup& setup) {
    std::vector<std::string> names{"decoder"};
    std::vector<std::string> relatives{"encoder"};
    if (form_.separate_decoders) {
      relatives.insert(relatives.begin(), "decoder");
      names.clear();
      for (const std::string& language : languages_) names.push_back("decoders." + language);
    }
    for (const std::string& name : names) {
      decoders_.emplace_back(StackPlan{.form = &form_,
                                       .setup = &setup,
                                       .members = &members_,
                                       .name = name,
                                       .relatives = relatives,
                                       .layers = form_.decoder_layers,
                                       .first_block = encoder_blocks_,
                                       .head_block = blocks_ - 1,
                                       .attends_to_source = encoder_.has_value(),
                                       .embeds_spans = form_.span_labels > 0 && !encoder_,
                                       .tokens_owner = form_.shared_embeddings ? "encoder" : name,
                                       .attention_owner = names.front()});
    }
  }

  const Stack& encoder() const {
    if (!encoder_) throw th::InputError("this model has no encoder for bidirectional sequences");
    return *encoder_;
  }

  // A sequence goes to the decoder of the language that it ends in.
  const Stack& decoder_for(const th_pack& pack) const {
    if (!form_.separate_decoders) return decoders_.at(0);
    const std::span<const int32_t> languages = integers_of(pack, TH_LANGUAGES);
    for (size_t i = 1; i < pack.sequence_count; ++i) {
      if (const int32_t other = languages[pack.offsets[i] - 1]; other != languages.back()) {
        throw th::InputError("with separate_decoders a batch must be in one language, but it has " +
                             languages_.at(other) + " and " + languages_.at(languages.back()));
      }
    }
    return decoders_.at(languages.back());
  }

  const Stack& stack_for(const th_head_input& input) const {
    const th_pack* causal = input.batch->causal;
    return causal != nullptr ? decoder_for(*causal) : encoder();
  }
  const Affine& head_for(const th_head_input& input) const { return stack_for(input).head(); }
  at::Tensor rows_for(const th_head_input& input) const {
    return stack_for(input).head_input(*backend_.undivided, dense(input.hidden));
  }

  void check_spans(const th_batch& batch) const {
    const th_pack* pack = encoder_ ? batch.bidirectional : batch.causal;
    if (pack == nullptr || (form_.span_labels == 0 && ignores_spans_)) return;
    for (const int32_t label : integers_of(*pack, kSpansColumn)) {
      if (form_.span_labels == 0) {
        throw th::OptionError("span_labels",
                              "must be set to embed the data's span labels, or else ignore_spans");
      }
      if (label < 0 || label >= form_.span_labels) {
        throw th::OptionError("span_labels", "allows labels from 0 to " +
                                                 std::to_string(form_.span_labels - 1) +
                                                 ", but the data has " + std::to_string(label));
      }
    }
  }

  th::Host host_;
  Architecture form_;
  int32_t encoder_blocks_;
  int32_t blocks_;
  int32_t vocab_size_ = 0;
  std::vector<std::string> languages_;
  std::optional<Stack> encoder_;
  std::deque<Stack> decoders_;
  std::vector<Member> members_;
  std::optional<Ranks> tensor_ranks_, ring_;
  Backend backend_;
  bool is_memory_short_ = false;
  bool ignores_spans_ = host_.get<bool>("ignore_spans");
};

template <Sides kSides>
struct ModelWith : Model {
  explicit ModelWith(const th::Host& host) : Model(host, kSides) {}
};

struct DecoderOnly : ModelWith<Sides::kDecoder> {
  using ModelWith::ModelWith;

  void divide_context(th::Group group) { join_ring(group); }
};

template <Sides kSides, class Class = ModelWith<kSides>>
th_plugin plugin_of(th::About about) {
  static constexpr th_huggingface_model kHuggingFace{
      sizeof(th_huggingface_model),
      [](th_string config, const th_sink* options) {
        return th::guard([&] { huggingface::read_config(kSides, config, options); });
      },
      [](th_string config, const char* name, const th_weight_source* stored, th_tensor** weight) {
        return th::guard(
            [&] { *weight = huggingface::read_weight(config, name, *stored).release(); });
      },
      [](void* instance, const th_sink* config, const th_weight_sink* weights) {
        return th::guard(
            [&] { static_cast<Class*>(instance)->write_for_huggingface(config, weights); });
      },
      [](th_string config, const th_weight_source* stored, const th_sink* options) {
        return th::guard([&] { huggingface::check_weights(config, *stored, options); });
      }};
  about.libtorch = TH_LIBTORCH_BUILD;
  th_plugin plugin = th::model<Class>(std::move(about));
  static const auto usual = plugin.extension;
  plugin.extension = [](const char* id) -> const void* {
    if (std::string_view(id) == TH_ADAPTERS) return &adapters::kTable;
    return std::string_view(id) == TH_HUGGINGFACE_MODEL ? &kHuggingFace : usual(id);
  };
  return plugin;
}

}  // namespace

th_plugin model_plugin(Sides sides, th::About about) {
  if (sides == Sides::kDecoder) return plugin_of<Sides::kDecoder, DecoderOnly>(std::move(about));
  if (sides == Sides::kEncoder) return plugin_of<Sides::kEncoder>(std::move(about));
  return plugin_of<Sides::kBoth>(std::move(about));
}

}  // namespace models
