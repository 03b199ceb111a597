#include "tools/gguf/model.hpp"

#include <cmath>

#include "host/support/messages.hpp"
#include "tools/gguf/rope.hpp"

namespace gguf {
namespace {

using Transform = Source::Transform;

// Within a layer: a module's name in transformers, its name in llama.cpp, and what differs.
struct Module {
  const char* theirs;
  const char* name;
  Transform transform{};
};

void copy_layers(Source& source, const char* prefix, const std::vector<Module>& modules) {
  for (int64_t layer = 0; layer < source["num_hidden_layers"]; ++layer) {
    for (const auto& [theirs, name, transform] : modules) {
      source.copy(fmt::format("{}.{}.{}", prefix, layer, theirs),
                  fmt::format("blk.{}.{}", layer, name), transform);
    }
  }
}

// Reorders rows from [outer, first, second, inner] to [outer, second, first, inner].
Transform swapping_rows(const th::Shape& sizes) {
  return [sizes](const th::Tensor& rows) {
    return rows.call("unflatten.int", 0, sizes)
        .call("transpose.int", 1, 2)
        .call("flatten.using_ints", 0, 3);
  };
}

// llama.cpp has one GELU, which is the approximation with tanh.
void require_gelu(const Source& source, const char* key) {
  if (!source[key].get<std::string>().starts_with("gelu")) source.refuse(key);
}

int64_t head_size(const Source& source) {
  if (source["head_dim"].is_number()) return source["head_dim"];
  return source["hidden_size"].get<int64_t>() / source["num_attention_heads"].get<int64_t>();
}

Json rope_of(const Source& source) {
  Json rope = source["rope_scaling"];
  rope["rope_theta"] = source["rope_theta"];
  return rope;
}

// The sizes that all families but GPT-2 call alike.
void add_sizes(const Source& source) {
  const Json& heads = source["num_attention_heads"];
  const Json& kv_heads = source["num_key_value_heads"];
  source.set_count("context_length", source["max_position_embeddings"]);
  source.set_count("embedding_length", source["hidden_size"]);
  source.set_count("feed_forward_length", source["intermediate_size"]);
  source.set_count("block_count", source["num_hidden_layers"]);
  source.set_count("attention.head_count", heads);
  source.set_count("attention.head_count_kv", kv_heads.is_null() ? heads : kv_heads);
  source.set_count("attention.key_length", head_size(source));
  source.set_count("attention.value_length", head_size(source));
}

// For the families whose sliding window llama.cpp leaves out. Within it, that makes no difference.
void limit_to_window(const Source& source) {
  const Json& window = source["sliding_window"];
  if (!window.is_number() || window >= source["max_position_embeddings"] ||
      source["use_sliding_window"] == false) {
    return;
  }
  source.set_count("context_length", window);
  trainhost::note("llama.cpp has no sliding window for this family, so the context is {} tokens",
                  window.dump());
}

// What the families with Llama's names share. `norm` applies to each norm's gain.
void add_llama_like(Source& source, std::vector<Module> modules, const Transform& norm = {}) {
  if (source["attention_bias"] == true && source["model_type"] != "llama") {
    source.refuse("attention_bias");
  }
  add_sizes(source);
  source.set_number("attention.layer_norm_rms_epsilon", source["rms_norm_eps"]);
  source.copy("model.embed_tokens", "token_embd");
  source.copy("model.norm", "output_norm", norm);
  source.copy("lm_head", "output");
  modules.insert(modules.end(), {{"input_layernorm", "attn_norm", norm},
                                 {"self_attn.v_proj", "attn_v"},
                                 {"self_attn.o_proj", "attn_output"},
                                 {"mlp.gate_proj", "ffn_gate"},
                                 {"mlp.up_proj", "ffn_up"},
                                 {"mlp.down_proj", "ffn_down"}});
  copy_layers(source, "model.layers", modules);
}

// Here llama.cpp rotates neighbouring channels, where transformers pairs a head's two halves.
void add_llama(Source& source) {
  const Transform interleave = swapping_rows({-1, 2, head_size(source) / 2, 1});
  add_llama_like(source, {{"self_attn.q_proj", "attn_q", interleave},
                          {"self_attn.k_proj", "attn_k", interleave},
                          {"post_attention_layernorm", "ffn_norm"}});
  add_rope(source, rope_of(source), head_size(source));
  limit_to_window(source);
}

void add_qwen(Source& source) {
  add_llama_like(source, {{"self_attn.q_proj", "attn_q"},
                          {"self_attn.k_proj", "attn_k"},
                          {"self_attn.q_norm", "attn_q_norm"},
                          {"self_attn.k_norm", "attn_k_norm"},
                          {"post_attention_layernorm", "ffn_norm"}});
  add_rope(source, rope_of(source), head_size(source));
  limit_to_window(source);
}

void add_phi3(Source& source) {
  add_llama_like(source, {{"self_attn.qkv_proj", "attn_qkv"},
                          {"mlp.gate_up_proj", "ffn_up"},
                          {"post_attention_layernorm", "ffn_norm"}});
  const double share = source["partial_rotary_factor"].is_number()
                           ? source["partial_rotary_factor"].get<double>()
                           : 1;
  add_rope(source, rope_of(source),
           static_cast<int64_t>(share * static_cast<double>(head_size(source))));
  source.set_count("attention.sliding_window", 0);
  limit_to_window(source);
}

// Every so many layers, one sees the whole context.
uint32_t window_period(const Source& source) {
  const Json& types = source["layer_types"];
  const auto first =
      static_cast<uint32_t>(std::ranges::find(types, Json("full_attention")) - types.begin());
  for (size_t layer = 0; layer < types.size(); ++layer) {
    if ((types[layer] == "full_attention") != (layer % (first + 1) == first))
      source.refuse("layer_types");
  }
  return first + 1;
}

void add_gemma(Source& source) {
  const bool is_third = source["model_type"] != "gemma2";
  if (!is_third && source.has("lm_head")) source.refuse("tie_word_embeddings");
  // llama.cpp divides scores by the root of the head's size, or in the 27B models, which it knows
  // by their depth, of the width for each head. The queries make up for any other scale.
  const int64_t assumed =
      source["num_hidden_layers"] == (is_third ? 62 : 46)
          ? source["hidden_size"].get<int64_t>() / source["num_attention_heads"].get<int64_t>()
          : head_size(source);
  const double ratio =
      std::sqrt(static_cast<double>(assumed) / source["query_pre_attn_scalar"].get<double>());
  const Transform rescale = [ratio](const th::Tensor& each) {
    return each.call("mul.Scalar", ratio);
  };
  // Gemma stores each gain less one.
  const Transform gain = [](const th::Tensor& each) { return each.call("add.Scalar", 1.0); };
  add_llama_like(source,
                 {{"self_attn.q_proj", "attn_q", is_third ? Transform() : rescale},
                  {"self_attn.k_proj", "attn_k"},
                  {"self_attn.q_norm", "attn_q_norm",
                   [=](const th::Tensor& each) { return rescale(gain(each)); }},
                  {"self_attn.k_norm", "attn_k_norm", gain},
                  {"post_attention_layernorm", "post_attention_norm", gain},
                  {"pre_feedforward_layernorm", "ffn_norm", gain},
                  {"post_feedforward_layernorm", "post_ffw_norm", gain}},
                 gain);
  add_rope(source, rope_of(source), head_size(source));
  source.set_number("rope.freq_base_swa", source[is_third ? "rope_local_base_freq" : "rope_theta"]);
  source.set_count("attention.sliding_window", source["sliding_window"]);
  source.set_count("attention.sliding_window_pattern", window_period(source));
  for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    if (source[key].is_number()) source.set_number(key, source[key]);
    if (source[key].is_null() && !is_third) source.refuse(key);
  }
}

void add_neox(Source& source) {
  require_gelu(source, "hidden_act");
  add_sizes(source);
  source.set_number("attention.layer_norm_epsilon", source["layer_norm_eps"]);
  source.set_flag("use_parallel_residual", source["use_parallel_residual"]);
  Json rope = rope_of(source);
  rope["rope_theta"] = source["rotary_emb_base"];
  add_rope(source, rope,
           static_cast<int64_t>(source["rotary_pct"].get<double>() *
                                static_cast<double>(head_size(source))));
  source.copy("gpt_neox.embed_in", "token_embd");
  source.copy("gpt_neox.final_layer_norm", "output_norm");
  source.copy(source.has("embed_out") ? "embed_out" : "gpt_neox.embed_in", "output");
  copy_layers(
      source, "gpt_neox.layers",
      {{"input_layernorm", "attn_norm"},
       {"attention.query_key_value", "attn_qkv", swapping_rows({1, -1, 3, head_size(source)})},
       {"attention.dense", "attn_output"},
       {"post_attention_layernorm", "ffn_norm"},
       {"mlp.dense_h_to_4h", "ffn_up"},
       {"mlp.dense_4h_to_h", "ffn_down"}});
}

void add_gpt2(Source& source) {
  require_gelu(source, "activation_function");
  source.set_count("context_length", source["n_positions"]);
  source.set_count("embedding_length", source["n_embd"]);
  source.set_count("feed_forward_length", source["n_inner"]);
  source.set_count("block_count", source["n_layer"]);
  source.set_count("attention.head_count", source["n_head"]);
  source.set_number("attention.layer_norm_epsilon", source["layer_norm_epsilon"]);
  source.copy("transformer.wte", "token_embd");
  source.copy("transformer.wpe", "position_embd");
  source.copy("transformer.ln_f", "output_norm");
  source.copy("lm_head", "output");
  for (int64_t layer = 0; layer < source["n_layer"]; ++layer) {
    const std::string theirs = fmt::format("transformer.h.{}.", layer);
    const std::string block = fmt::format("blk.{}.", layer);
    source.copy(theirs + "ln_1", block + "attn_norm");
    source.copy_transposed(theirs + "attn.c_attn", block + "attn_qkv");
    source.copy_transposed(theirs + "attn.c_proj", block + "attn_output");
    source.copy(theirs + "ln_2", block + "ffn_norm");
    source.copy_transposed(theirs + "mlp.c_fc", block + "ffn_up");
    source.copy_transposed(theirs + "mlp.c_proj", block + "ffn_down");
  }
}

struct Family {
  // Its names in transformers and in llama.cpp.
  const char* class_name;
  const char* architecture;
  void (*add)(Source&);
};

constexpr std::array kFamilies{Family{"LlamaForCausalLM", "llama", add_llama},
                               Family{"MistralForCausalLM", "llama", add_llama},
                               Family{"Qwen2ForCausalLM", "qwen2", add_qwen},
                               Family{"Qwen3ForCausalLM", "qwen3", add_qwen},
                               Family{"Gemma2ForCausalLM", "gemma2", add_gemma},
                               Family{"Gemma3ForCausalLM", "gemma3", add_gemma},
                               Family{"Phi3ForCausalLM", "phi3", add_phi3},
                               Family{"GPT2LMHeadModel", "gpt2", add_gpt2},
                               Family{"GPTNeoXForCausalLM", "gptneox", add_neox}};

}  // namespace

void add_model(const Json& config, const trainhost::SavedTensors& weights, Writer& writer) {
  const std::string name = config.at("architectures").at(0);
  const auto* family = std::ranges::find(kFamilies, name, &Family::class_name);
  if (family == kFamilies.end()) {
    std::array<const char*, kFamilies.size()> known{};
    std::ranges::transform(kFamilies, known.begin(), &Family::class_name);
    trainhost::refuse("a {} cannot be written as GGUF, only {}", name, fmt::join(known, ", "));
  }
  Source source(config, weights, family->architecture, writer);
  family->add(source);
  source.check_all_copied();
}

}  // namespace gguf
