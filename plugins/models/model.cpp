// Implements th_model with an encoder, decoders, or both, as one chain of blocks. The encoder's
// blocks come first. If a batch does not use a stack, that stack's blocks return their inputs.
#include "models/model.hpp"

#include <ATen/core/grad_mode.h>
#include <trainhost/languages.h>

#include <sstream>
#include <trainhost/model.hpp>
#include <trainhost/native.hpp>

#include "models/huggingface/classifiers.hpp"
#include "models/huggingface/exchange.hpp"
#include "models/huggingface/peft.hpp"
#include "models/kernels/targets.hpp"
#include "models/lora/merge.hpp"
#include "models/lora/names.hpp"
#include "models/operations/flash.hpp"
#include "models/options.hpp"
#include "models/passes/decoding.hpp"
#include "models/passes/ring.hpp"
#include "models/passes/shared_prefixes.hpp"

namespace models {
namespace {

// The arguments of model_plugin, for the ABI's functions, which cannot capture them.
struct PluginDefinition {
  Sides sides;
  Customize customize;
};
PluginDefinition definition;

ModelSpec spec_of(const th::Host& host) {
  ModelSpec spec = read_spec(host, definition.sides);
  if (definition.customize != nullptr) definition.customize(host, spec);
  return spec;
}

void check_tensor_parallel(const LayerSpec& layer, int32_t ranks) {
  const auto refuse = [&](const char* option, int64_t value, const char* rule) {
    throw th::OptionError(option, "is " + std::to_string(value) + ", and must be " + rule +
                                      " the " + std::to_string(ranks) +
                                      " ranks of parallel.tensor");
  };
  const auto check_heads = [&](const Heads& heads) {
    if (heads.count % ranks != 0) refuse("heads", heads.count, "a multiple of");
    if (heads.kv_count % ranks != 0) refuse("kv_heads", heads.kv_count, "a multiple of");
  };
  check_heads(layer.attention.heads);
  if (layer.cross_attention) check_heads(layer.cross_attention->heads);
  if (layer.mlp.hidden_size < ranks) refuse("ffn", layer.mlp.hidden_size, "at least");
}

bool has_dropout(const ModelSpec& spec) {
  const StackSpec& stack = spec.first_stack();
  const auto drops = [](const LayerSpec& layer) {
    return layer.residual.dropout > 0 || layer.attention.dropout > 0 || layer.mlp.dropout > 0;
  };
  return spec.lora.dropout > 0 || stack.embedding.dropout > 0 ||
         std::ranges::any_of(stack.layers, drops);
}

// A CUDA graph would miss what the CPU draws at random, reads from the batch, or uploads.
bool suits_cuda_graphs(const ModelSpec& spec) {
  const StackSpec& stack = spec.first_stack();
  const auto has_kernel = [](const LayerSpec& layer) {
    const AttentionSpec& attention = layer.attention;
    return FlashAttention::suits_gpus(attention.heads.size) && attention.scores.soft_cap == 0 &&
           attention.scores.window == 0 && !attention.position_bias;
  };
  return spec.sides() != Sides::kBoth && !has_dropout(spec) && stack.embedding.span_labels == 0 &&
         stack.layer_drop.rate == 0 && std::ranges::all_of(stack.layers, has_kernel);
}

// If the parameters' dtypes call for different operations, the plain ones take them all.
const Operations& common_operations(const ParameterStore& store, const th::Host& host) {
  const Warn warn = std::bind_front(&th::Host::warn, &host);
  const auto of = [&](const ParameterStore::Entry& parameter) {
    return &operations_for(parameter.slot->device(), parameter.slot->scalar_type(), warn);
  };
  const Operations* first = of(store.parameters().front());
  const auto agrees = [&](const ParameterStore::Entry& other) { return of(other) == first; };
  return std::ranges::all_of(store.parameters(), agrees) ? *first : plain_operations();
}

at::Tensor contiguous(th_tensor* handle) { return th::unwrap(handle).contiguous(); }

class Model {
 public:
  explicit Model(const th::Host& host)
      : host_(host),
        spec_(spec_of(host)),
        encoder_blocks_(spec_.encoder ? spec_.encoder->block_count() : 0),
        blocks_(encoder_blocks_ + (spec_.decoder ? spec_.decoder->block_count() : 0)),
        ignores_spans_(host.get<bool>("ignore_spans")),
        classifier_(huggingface::classifier_form(host, spec_)) {
    kernels::obey_simd_limit();
  }

  void describe(th_model_info& info) const {
    if (spec_.encoder) info.abilities |= TH_MODEL_BIDIRECTIONAL;
    if (spec_.decoder) info.abilities |= TH_MODEL_CAUSAL;
    if (spec_.sides() == Sides::kBoth) info.abilities |= TH_MODEL_ENCODER_DECODER;
    info.context = spec_.context;
    info.width = static_cast<int32_t>(spec_.width);
    info.block_count = blocks_;
    info.activations_per_token = spec_.activations_per_token();
    info.cached_per_token = spec_.cached_per_token();
    if (classifier_) info.classifier = &*classifier_;
    info.features = TH_MODEL_QUANTIZES;
    // A third party's layer may draw at random, or use its parameters without our operations.
    if (definition.customize != nullptr) return;
    info.is_replayable = suits_cuda_graphs(spec_);
    info.features |= TH_MODEL_WIDENS_BF16 | TH_MODEL_REPLAYS_PADDED;
    // Each sequence has dropout masks of its own.
    if (spec_.sides() == Sides::kDecoder && !has_dropout(spec_)) {
      info.features |= TH_MODEL_SHARES_PREFIXES;
    }
  }

  // Tensor parallelism.
  void divide_tensors(th::Group group) {
    for (const StackSpec* stack : spec_.stacks()) {
      for (const LayerSpec& layer : stack->layers) check_tensor_parallel(layer, group.size());
    }
    tensor_group_.emplace(group);
  }

  void declare(const th_model_setup& setup) {
    vocab_size_ = setup.vocab_size;
    is_memory_short_ = setup.is_memory_short != 0;
    widens_bf16_ = setup.widens_bf16 != 0;
    StackContext context{
        .model = &spec_, .setup = &setup, .store = &store_, .uses_adapters = &uses_adapters_};
    if (tensor_group_) {
      if (setup.vocab_size < tensor_group_->size()) {
        throw th::InputError("parallel.tensor exceeds the " + std::to_string(setup.vocab_size) +
                             " tokens of the vocabulary");
      }
      backend_.parallel = {*tensor_group_, setup.vocab_size};
      context.tensor_rank = tensor_group_->rank();
      context.tensor_ranks = tensor_group_->size();
    }
    languages_.assign(setup.languages, setup.languages + setup.language_count);
    if (spec_.sharing.separate_decoders && languages_.empty()) {
      throw th::OptionError("separate_decoders", "needs languages, and no task names any");
    }
    if (spec_.first_stack().embedding.languages && languages_.empty()) {
      host_.note("no task names a language, so there are no language embeddings");
    }
    if (spec_.encoder) declare_encoder(context, *spec_.encoder);
    if (spec_.decoder) declare_decoders(context, *spec_.decoder);
    std::vector<std::string> names;
    for (const auto& [declared, slot] : store_.parameters()) names.push_back(declared.name);
    lora::check_targets(names, spec_.lora);
  }

  void bind(const std::vector<th::Tensor>& parameters) {
    store_.bind(parameters);
    backend_.local = widens_bf16_ ? &widening_operations() : &common_operations(store_, host_);
    weights_changed();
  }

  void weights_changed() { packed_.clear(); }

  void use_adapters(bool is_on) { uses_adapters_ = is_on; }

  void quantize(th_quantization quantization) {
    if (quantization != TH_QUANTIZE_NONE && !packed_operations(quantization)) {
      throw th::InputError("its weights can be quantised only from fp32 or bf16");
    }
    quantization_ = quantization;
  }

  std::vector<th::Tensor> forward(int32_t block, const th_batch& batch,
                                  std::vector<th::Tensor> inputs) {
    if (block == 0) check_spans(batch);
    // An update follows, and until then the activations can use the copies' memory.
    if (batch.training != 0 || at::GradMode::is_enabled()) packed_.clear();
    const bool encoding = block < encoder_blocks_;
    const th_pack* pack = encoding ? batch.bidirectional : batch.causal;
    if (pack == nullptr) return inputs;
    const Stack& stack = encoding ? encoder() : decoder_for(*pack);
    const Backend backend = backend_for(batch);
    return stack.forward(block, *pass_over(backend, batch, *pack), std::move(inputs));
  }

  th::Tensor logits(const th_head_input& input) const {
    return th::wrap(head_for(input).logits(*head_operations(input), contiguous(input.hidden)));
  }

  th::Tensor log_probs(const th_head_input& input) const {
    return th::wrap(head_for(input).log_probs(*head_operations(input), contiguous(input.hidden),
                                              contiguous(input.labels)));
  }

  th::Tensor loss(const th_head_input& input, double smoothing, double scale) const {
    const at::Tensor labels = contiguous(input.labels);
    const at::Tensor weights = input.weights != nullptr
                                   ? th::unwrap(input.weights).mul(scale)
                                   : labels.new_full(labels.sizes(), scale, at::kDouble);
    return th::wrap(head_for(input).loss(*head_operations(input), contiguous(input.hidden), labels,
                                         smoothing, weights));
  }

  double count_flops(const th_batch& batch, size_t labels) const {
    return spec_.flops(batch, labels, vocab_size_);
  }

  std::unique_ptr<th::DecoderCache> open(const th_batch& prompts, int32_t capacity) {
    if (decoders_.empty()) throw th::InputError("a model without a decoder cannot generate");
    auto decoding = std::make_unique<Decoding>(
        prompts.bidirectional != nullptr ? &encoder() : nullptr, decoder_for(*prompts.causal),
        backend_, packed_operations(quantization_));
    admit(*decoding, prompts, capacity);
    return decoding;
  }

  void admit(th::DecoderCache& cache, const th_batch& prompts, int32_t /*capacity*/) const {
    auto& decoding = dynamic_cast<Decoding&>(cache);
    if (&decoder_for(*prompts.causal) != &decoding.decoder()) {
      throw th::InputError("with separate_decoders, all prompts must be in one language");
    }
    check_spans(prompts);
    decoding.admit(prompts);
  }

  bool needs_decoder_start() const {
    return spec_.sides() == Sides::kBoth && host_.get<bool>("decoder_start_token");
  }

  void write_for_huggingface(const th_sink* config, const th_weight_sink* sink) const {
    huggingface::write(host_, spec_, vocab_size_, weights(), config, sink);
  }

  void write_for_peft(th_string base, const th_weight_source& changed, const th_sink* adapter,
                      const th_weight_sink& sink) const {
    huggingface::write_peft(spec_, weights(), base, changed, adapter, sink);
  }

 protected:
  void set_context_group(th::Group group) { context_group_.emplace(group); }

 private:
  huggingface::Weights weights() const {
    huggingface::Weights weights;
    for (const auto& [declared, slot] : store_.parameters()) {
      if (declared.tied_to.empty()) weights[declared.name] = {declared, th::wrap(*slot)};
    }
    return weights;
  }

  void declare_encoder(StackContext context, const StackSpec& spec) {
    context.stack = &spec;
    context.name = "encoder";
    context.fallbacks = {"decoder"};
    encoder_.emplace(Scope(context, 0), spec, blocks_ - 1);
  }

  void declare_decoders(StackContext context, const StackSpec& spec) {
    context.stack = &spec;
    context.fallbacks = {"encoder"};
    std::vector<std::string> names{"decoder"};
    if (spec_.sharing.separate_decoders) {
      context.fallbacks = {"decoder", "encoder"};
      names.clear();
      for (const std::string& language : languages_) names.push_back("decoders." + language);
    }
    if (spec_.sharing.embeddings) context.owners["tokens"] = "encoder";
    for (int32_t layer = 0; layer < spec_.sharing.decoder_layers; ++layer) {
      context.owners["layers." + std::to_string(layer) + ".attention"] = names.front();
    }
    for (const std::string& name : names) {
      context.name = name;
      decoders_.emplace_back(Scope(context, encoder_blocks_), spec, blocks_ - 1);
    }
  }

  // Null if the operations have no packed form, or there is no memory for it.
  std::shared_ptr<const Operations> packed_operations(th_quantization quantization) const {
    std::shared_ptr<const Operations>& packed = packed_[quantization];
    if (packed || is_memory_short_) return packed;
    std::vector<at::Tensor> parameters;
    for (const auto& [declared, slot] : store_.parameters()) parameters.push_back(*slot);
    return packed = backend_.local->with_packed(parameters, quantization == TH_QUANTIZE_INT8);
  }

  Backend backend_for(const th_batch& batch) const {
    if (batch.training != 0 || quantization_ == TH_QUANTIZE_NONE) return backend_;
    return {packed_operations(quantization_).get(), backend_.parallel};
  }

  std::unique_ptr<ForwardPass> pass_over(const Backend& backend, const th_batch& batch,
                                         const th_pack& pack) const {
    if (pack.shared_prefixes != nullptr) return std::make_unique<SharedPrefixPass>(backend, batch);
    if (batch.holders == nullptr) return std::make_unique<UncachedPass>(backend, batch, pack);
    if (!context_group_) {
      throw std::logic_error("a batch is divided by context, but the model is not");
    }
    return std::make_unique<RingPass>(backend, batch, *context_group_);
  }

  const Stack& encoder() const {
    if (!encoder_) throw th::InputError("this model has no encoder for bidirectional sequences");
    return *encoder_;
  }

  // With separate decoders, the language of a sequence's last token selects its decoder.
  const Stack& decoder_for(const th_pack& pack) const {
    if (!spec_.sharing.separate_decoders) return decoders_.at(0);
    const std::span<const int32_t> languages = integers_of(pack, TH_LANGUAGES);
    for (size_t i = 1; i < pack.sequence_count; ++i) {
      if (const int32_t other = languages[pack.offsets[i] - 1]; other != languages.back()) {
        throw th::InputError("with separate_decoders a batch must be in one language, but it has " +
                             languages_.at(other) + " and " + languages_.at(languages.back()));
      }
    }
    return decoders_.at(languages.back());
  }

  const Head& head_for(const th_head_input& input) const {
    const th_pack* causal = input.batch->causal;
    return (causal != nullptr ? decoder_for(*causal) : encoder()).head();
  }

  std::shared_ptr<const Operations> head_operations(const th_head_input& input) const {
    return backend_for(*input.batch).for_tokens(th::unwrap(input.hidden).size(0));
  }

  void check_spans(const th_batch& batch) const {
    const int64_t labels = spec_.first_stack().embedding.span_labels;
    const th_pack* pack = encoder_ ? batch.bidirectional : batch.causal;
    if (pack == nullptr || (labels == 0 && ignores_spans_)) return;
    for (const int32_t label : integers_of(*pack, kSpansColumn)) {
      if (labels == 0) {
        throw th::OptionError("span_labels",
                              "must be set to embed the data's span labels, or else ignore_spans");
      }
      if (label < 0 || label >= labels) {
        throw th::OptionError("span_labels", "allows labels from 0 to " +
                                                 std::to_string(labels - 1) +
                                                 ", but the data has " + std::to_string(label));
      }
    }
  }

  th::Host host_;
  ModelSpec spec_;
  int32_t encoder_blocks_;
  int32_t blocks_;
  bool ignores_spans_;
  std::optional<th_classifier_form> classifier_;
  std::optional<ProcessGroup> tensor_group_, context_group_;

  // `declare` and `bind` set the rest.
  int32_t vocab_size_ = 0;
  bool is_memory_short_ = false;
  bool widens_bf16_ = false;
  std::vector<std::string> languages_;
  ParameterStore store_;
  std::optional<Stack> encoder_;
  std::vector<Stack> decoders_;
  Backend backend_;

  bool uses_adapters_ = true;
  th_quantization quantization_ = TH_QUANTIZE_NONE;
  // The operations with packed weights that have been used since the last update.
  mutable std::map<th_quantization, std::shared_ptr<const Operations>> packed_;
};

// Only a decoder-only model offers context parallelism.
struct DecoderOnlyModel : Model {
  using Model::Model;

  void divide_context(th::Group group) { set_context_group(group); }
};

template <class Class>
constexpr th_huggingface_model kHuggingFace{
    sizeof(th_huggingface_model),
    [](th_string config, const th_sink* options) {
      return th::guard([&] { huggingface::read_config(definition.sides, config, options); });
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

template <class Class>
constexpr th_peft kPeft{
    sizeof(th_peft),
    [](th_string base, th_string adapter, const th_sink* result) {
      return th::guard([&] { huggingface::read_peft_config(base, adapter, result); });
    },
    [](void* instance, th_string base, const th_weight_source* changed, const th_sink* adapter,
       const th_weight_sink* weights) {
      return th::guard([&] {
        static_cast<Class*>(instance)->write_for_peft(base, *changed, adapter, *weights);
      });
    }};

template <class Class>
constexpr th_decoder_start kDecoderStart{
    sizeof(th_decoder_start), [](void* instance, int32_t* needed) {
      return th::guard([&] { *needed = static_cast<Class*>(instance)->needs_decoder_start(); });
    }};

template <class Class>
th_plugin plugin_of(th::About about) {
  th_plugin plugin = th::model<Class>(std::move(about));
  static const auto standard_extension = plugin.extension;
  plugin.extension = [](const char* id) -> const void* {
    if (std::string_view(id) == TH_ADAPTERS) return &lora::kAdapters;
    if (std::string_view(id) == TH_HUGGINGFACE_CLASSIFIERS) return &huggingface::kClassifiers;
    if (std::string_view(id) == TH_DECODER_START) return &kDecoderStart<Class>;
    // The host gives a Hugging Face model to the first plugin that can read it. That must not be a
    // customized one, which gets the options and weights through the bundled plugin's table.
    if (std::string_view(id) == TH_HUGGINGFACE_MODEL && definition.customize == nullptr) {
      return &kHuggingFace<Class>;
    }
    if (std::string_view(id) == TH_PEFT && definition.customize == nullptr) return &kPeft<Class>;
    return standard_extension(id);
  };
  return plugin;
}

// The names of the tables in some TOML, separated by '|'.
std::string table_names(const std::string& toml) {
  std::string names;
  std::istringstream lines(toml);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('[')) continue;
    if (!names.empty()) names += '|';
    names += line.substr(1, line.find(']') - 1);
  }
  return names;
}

}  // namespace

th_plugin model_plugin(Sides sides, th::About about, Customize customize) {
  definition = {sides, customize};
  static const std::string presets =
      family_presets(sides) + (about.presets != nullptr ? about.presets : "");
  static const std::string preset_names = table_names(presets);
  const std::vector<th_option> standard = model_options(sides, preset_names.c_str());
  about.options.insert(about.options.begin(), standard.begin(), standard.end());
  about.presets = presets.c_str();
  about.libtorch = TH_LIBTORCH_BUILD;
  return sides == Sides::kDecoder ? plugin_of<DecoderOnlyModel>(std::move(about))
                                  : plugin_of<Model>(std::move(about));
}

}  // namespace models
