// The class behind gpt, bert and transformer: an encoder, decoders, or both, as a chain of blocks.
// The encoder's blocks come first. A block hands on its hidden states, then the encoder's output if
// a decoder attends to it; the blocks of a side that a batch does not use hand on what they got.
#include <trainhost/model.hpp>
#include <trainhost/native.hpp>

#include "models/layers/decoding.hpp"

namespace models {
namespace {

class Model {
 public:
  Model(const th::Host& host, Sides sides)
      : host_(host),
        form_(host, sides),
        encoder_blocks_(Stack::block_count(form_.encoder_layers)),
        blocks_(encoder_blocks_ + Stack::block_count(form_.decoder_layers)) {}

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
  }

  void declare(const th_model_setup& setup) {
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
    for (size_t i = 0; i < members_.size(); ++i) *members_[i] = th::unwrap(parameters.at(i));
    if (encoder_) encoder_->bind();
    for (Stack& decoder : decoders_) decoder.bind();
  }

  std::vector<th::Tensor> forward(int32_t block, const th_batch& batch,
                                  std::vector<th::Tensor> inputs) {
    if (block == 0) check_spans(batch);
    const bool encoding = block < encoder_blocks_;
    const th_pack* pack = encoding ? batch.bidirectional : batch.causal;
    if (pack == nullptr) return inputs;
    const int32_t own_block = encoding ? block : block - encoder_blocks_;
    if (own_block == 0) inputs.emplace(inputs.begin());

    const Stack& stack = encoding ? encoder() : decoder_for(*pack);
    PackedPass pass(form_, operations_for(stack), batch, *pack,
                    inputs.size() > 1 ? th::unwrap(inputs[1]) : at::Tensor());
    inputs[0] = th::wrap(stack.forward(own_block, pass, th::unwrap(inputs[0])));
    if (block == blocks_ - 1) inputs.resize(1);
    return inputs;
  }

  th::Tensor logits(const th_head_input& input) const {
    const Stack& stack = output_stack(*input.batch);
    return th::wrap(operations_for(stack).linear(dense(input.hidden), stack.head()));
  }

  th::Tensor log_probs(const th_head_input& input) const {
    const Stack& stack = output_stack(*input.batch);
    return th::wrap(
        operations_for(stack).log_probs(dense(input.hidden), stack.head(), dense(input.labels)));
  }

  th::Tensor loss(const th_head_input& input, double smoothing, double scale) const {
    const Stack& stack = output_stack(*input.batch);
    return th::wrap(operations_for(stack).loss(dense(input.hidden), stack.head(),
                                               dense(input.labels), smoothing, scale));
  }

  std::unique_ptr<th::DecoderCache> open(const th_batch& prompts, int32_t /*capacity*/,
                                         th::Tensor& logits) {
    if (decoders_.empty()) throw th::InputError("a model without a decoder cannot generate");
    check_spans(prompts);
    auto decoding = std::make_unique<Decoding>(form_, decoder_for(*prompts.causal));
    logits = decoding->read(prompts, prompts.bidirectional != nullptr ? &encoder() : nullptr);
    return decoding;
  }

 private:
  static at::Tensor dense(th_tensor* handle) { return th::unwrap(handle).contiguous(); }

  static const Operations& operations_for(const Stack& stack) {
    return can_fuse(stack.head().weight) ? fused_operations() : plain_operations();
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

  const Stack& output_stack(const th_batch& batch) const {
    return batch.causal != nullptr ? decoder_for(*batch.causal) : encoder();
  }

  void check_spans(const th_batch& batch) {
    const th_pack* pack = encoder_ ? batch.bidirectional : batch.causal;
    if (pack == nullptr) return;
    for (const int32_t label : integers_of(*pack, kSpansColumn)) {
      if (form_.span_labels == 0) {
        if (!std::exchange(warned_of_spans_, true)) {
          host_.warn("the data's span labels are ignored: set span_labels to embed them");
        }
      } else if (label < 0 || label >= form_.span_labels) {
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
  std::vector<std::string> languages_;
  std::optional<Stack> encoder_;
  std::deque<Stack> decoders_;
  std::vector<at::Tensor*> members_;
  bool warned_of_spans_ = false;
};

template <Sides kSides>
struct ModelWith : Model {
  explicit ModelWith(const th::Host& host) : Model(host, kSides) {}
};

}  // namespace

th_plugin model_plugin(Sides sides, th::About about) {
  about.libtorch = TH_LIBTORCH_BUILD;
  if (sides == Sides::kDecoder) return th::model<ModelWith<Sides::kDecoder>>(std::move(about));
  if (sides == Sides::kEncoder) return th::model<ModelWith<Sides::kEncoder>>(std::move(about));
  return th::model<ModelWith<Sides::kBoth>>(std::move(about));
}

}  // namespace models
