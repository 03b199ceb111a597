#include "models/huggingface/family.hpp"

namespace models::huggingface {
namespace {

Json plain_form_but(const Json& differences) {
  Json form{{"kv_heads", nullptr},
            {"norm", "layer"},
            {"norm_position", "pre"},
            {"embedding_norm", false},
            {"parallel_residual", false},
            {"positions", "learned"},
            {"position_offset", 0},
            {"scale_embeddings", false},
            {"language_embeddings", false},
            {"span_labels", 0},
            {"token_types", 0},
            {"head_transform", false},
            {"head_bias", false}};
  form.update(differences);
  return form;
}

Family gpt2() {
  const auto linear = [](const char* ours, const std::string& theirs) {
    return Module{ours, {"transformer.h.{}." + theirs}, Layout::kTransposed};
  };
  return {
      .model_type = "gpt2",
      .architecture = "GPT2LMHeadModel",
      .sides = Sides::kDecoder,
      .settings = {{"layers", {"n_layer"}, 12},
                   {"heads", {"n_head"}, 12},
                   {"width", {"n_embd"}, 768},
                   {"ffn", {"n_inner"}, nullptr},
                   {"context", {"n_positions"}, 1024},
                   {"activation", {"activation_function"}, "gelu_new"},
                   {"norm_eps", {"layer_norm_epsilon"}, 1e-5},
                   {"tied", {"tie_word_embeddings"}, true},
                   {"dropout", {"resid_pdrop", "embd_pdrop"}, 0.1},
                   {"attention_dropout", {"attn_pdrop"}, 0.1}},
      .aliases = {{"hidden_size", "n_embd"},
                  {"max_position_embeddings", "n_positions"},
                  {"num_attention_heads", "n_head"},
                  {"num_hidden_layers", "n_layer"}},
      .form = plain_form_but(Json::object()),
      .fixed = {{"scale_attn_weights", true},
                {"scale_attn_by_inverse_layer_idx", false},
                {"add_cross_attention", false}},
      .prefix = "transformer.",
      .tied = {"transformer.wte.weight", "lm_head.weight"},
      .modules = {{"decoder.tokens", {"transformer.wte"}},
                  {"decoder.positions", {"transformer.wpe"}},
                  {"decoder.layers.{}.attention_norm", {"transformer.h.{}.ln_1"}},
                  linear("decoder.layers.{}.attention.qkv", "attn.c_attn"),
                  linear("decoder.layers.{}.attention.out", "attn.c_proj"),
                  {"decoder.layers.{}.mlp_norm", {"transformer.h.{}.ln_2"}},
                  linear("decoder.layers.{}.mlp.up", "mlp.c_fc"),
                  linear("decoder.layers.{}.mlp.down", "mlp.c_proj"),
                  {"decoder.final_norm", {"transformer.ln_f"}},
                  {"decoder.head", {"lm_head"}}},
  };
}

Family llama() {
  const std::string layer = "model.layers.{}.";
  const std::string self = layer + "self_attn.";
  return {
      .model_type = "llama",
      .architecture = "LlamaForCausalLM",
      .sides = Sides::kDecoder,
      .settings = {{"layers", {"num_hidden_layers"}, 32},
                   {"heads", {"num_attention_heads"}, 32},
                   {"kv_heads", {"num_key_value_heads"}, nullptr},
                   {"width", {"hidden_size"}, 4096},
                   {"ffn", {"intermediate_size"}, 11008},
                   {"context", {"max_position_embeddings"}, 2048},
                   {"norm_eps", {"rms_norm_eps"}, 1e-6},
                   {"rotary_base", {"rope_theta"}, 10000.0},
                   {"bias", {"attention_bias", "mlp_bias"}, false},
                   {"tied", {"tie_word_embeddings"}, false},
                   {"attention_dropout", {"attention_dropout"}, 0.0}},
      .form = plain_form_but({{"norm", "rms"},
                              {"activation", "swiglu"},
                              {"positions", "rotary"},
                              {"rotary_share", 1}}),
      .fixed = {{"hidden_act", "silu"}, {"partial_rotary_factor", 1.0}},
      .prefix = "model.",
      .tied = {"model.embed_tokens.weight", "lm_head.weight"},
      .modules = {{"decoder.tokens", {"model.embed_tokens"}},
                  {"decoder.layers.{}.attention_norm", {layer + "input_layernorm"}},
                  {"decoder.layers.{}.attention.qkv",
                   {self + "q_proj", self + "k_proj", self + "v_proj"}},
                  {"decoder.layers.{}.attention.out", {self + "o_proj"}},
                  {"decoder.layers.{}.mlp_norm", {layer + "post_attention_layernorm"}},
                  {"decoder.layers.{}.mlp.up", {layer + "mlp.gate_proj", layer + "mlp.up_proj"}},
                  {"decoder.layers.{}.mlp.down", {layer + "mlp.down_proj"}},
                  {"decoder.final_norm", {"model.norm"}},
                  {"decoder.head", {"lm_head"}}},
  };
}

Family neox() {
  const std::string layer = "gpt_neox.layers.{}.";
  return {
      .model_type = "gpt_neox",
      .architecture = "GPTNeoXForCausalLM",
      .sides = Sides::kDecoder,
      .settings = {{"layers", {"num_hidden_layers"}, 44},
                   {"heads", {"num_attention_heads"}, 64},
                   {"width", {"hidden_size"}, 6144},
                   {"ffn", {"intermediate_size"}, 24576},
                   {"context", {"max_position_embeddings"}, 2048},
                   {"activation", {"hidden_act"}, "gelu"},
                   {"norm_eps", {"layer_norm_eps"}, 1e-5},
                   {"rotary_base", {"rotary_emb_base"}, 10000.0},
                   {"rotary_share", {"rotary_pct"}, 0.25},
                   {"parallel_residual", {"use_parallel_residual"}, true},
                   {"tied", {"tie_word_embeddings"}, false},
                   {"dropout", {"hidden_dropout"}, 0.0},
                   {"attention_dropout", {"attention_dropout"}, 0.0}},
      .form = plain_form_but({{"positions", "rotary"}}),
      .fixed = {{"attention_bias", true}},
      .prefix = "gpt_neox.",
      .tied = {"gpt_neox.embed_in.weight", "embed_out.weight", "lm_head.weight"},
      .modules = {{"decoder.tokens", {"gpt_neox.embed_in"}},
                  {"decoder.layers.{}.attention_norm", {layer + "input_layernorm"}},
                  {"decoder.layers.{}.attention.qkv",
                   {layer + "attention.query_key_value"},
                   Layout::kByHead},
                  {"decoder.layers.{}.attention.out", {layer + "attention.dense"}},
                  {"decoder.layers.{}.mlp_norm", {layer + "post_attention_layernorm"}},
                  {"decoder.layers.{}.mlp.up", {layer + "mlp.dense_h_to_4h"}},
                  {"decoder.layers.{}.mlp.down", {layer + "mlp.dense_4h_to_h"}},
                  {"decoder.final_norm", {"gpt_neox.final_layer_norm"}},
                  {"decoder.head", {"embed_out"}},
                  {"decoder.head", {"lm_head"}}},
  };
}

// What BERT and RoBERTa share. `head` is the name of their module for masked tokens.
Family encoder(const std::string& type, const char* architecture, const std::string& head) {
  const std::string layer = type + ".encoder.layer.{}.";
  const std::string self = layer + "attention.self.";
  return {
      .model_type = type,
      .architecture = architecture,
      .sides = Sides::kEncoder,
      .settings = {{"layers", {"num_hidden_layers"}, 12},
                   {"heads", {"num_attention_heads"}, 12},
                   {"width", {"hidden_size"}, 768},
                   {"ffn", {"intermediate_size"}, 3072},
                   {"context", {"max_position_embeddings"}, 512},
                   {"activation", {"hidden_act"}, "gelu"},
                   {"norm_eps", {"layer_norm_eps"}, 1e-12},
                   {"token_types", {"type_vocab_size"}, 2},
                   {"tied", {"tie_word_embeddings"}, true},
                   {"dropout", {"hidden_dropout_prob"}, 0.1},
                   {"attention_dropout", {"attention_probs_dropout_prob"}, 0.1}},
      .form = plain_form_but({{"norm_position", "post"},
                              {"embedding_norm", true},
                              {"head_transform", true},
                              {"head_bias", true}}),
      .fixed = {{"position_embedding_type", "absolute"},
                {"is_decoder", false},
                {"add_cross_attention", false}},
      .prefix = type + ".",
      .tied = {type + ".embeddings.word_embeddings.weight", head + ".decoder.weight"},
      .modules = {{"encoder.tokens", {type + ".embeddings.word_embeddings"}},
                  {"encoder.positions", {type + ".embeddings.position_embeddings"}},
                  {"encoder.types", {type + ".embeddings.token_type_embeddings"}},
                  {"encoder.embedding_norm", {type + ".embeddings.LayerNorm"}},
                  {"encoder.layers.{}.attention.qkv",
                   {self + "query", self + "key", self + "value"}},
                  {"encoder.layers.{}.attention.out", {layer + "attention.output.dense"}},
                  {"encoder.layers.{}.attention_norm", {layer + "attention.output.LayerNorm"}},
                  {"encoder.layers.{}.mlp.up", {layer + "intermediate.dense"}},
                  {"encoder.layers.{}.mlp.down", {layer + "output.dense"}},
                  {"encoder.layers.{}.mlp_norm", {layer + "output.LayerNorm"}},
                  {"encoder.head.weight", {head + ".decoder.weight"}},
                  {"encoder.head.bias", {head + ".decoder.bias"}, Layout::kPlain, head + ".bias"}},
  };
}

Family bert() {
  Family family = encoder("bert", "BertForMaskedLM", "cls.predictions");
  family.modules.push_back({"encoder.head_transform", {"cls.predictions.transform.dense"}});
  family.modules.push_back({"encoder.head_norm", {"cls.predictions.transform.LayerNorm"}});
  return family;
}

// Its positions are counted from the padding token's id plus one, and its head always has GELU.
Family roberta() {
  Family family = encoder("roberta", "RobertaForMaskedLM", "lm_head");
  family.modules.push_back({"encoder.head_transform", {"lm_head.dense"}});
  family.modules.push_back({"encoder.head_norm", {"lm_head.layer_norm"}});
  std::erase_if(family.settings, [](const Setting& each) { return each.option == "activation"; });
  family.form.update({{"position_offset", 2}, {"activation", "gelu"}});
  family.fixed.update({{"pad_token_id", 1}, {"hidden_act", "gelu"}});
  return family;
}

Family marian() {
  Family family{
      .model_type = "marian",
      .architecture = "MarianMTModel",
      .sides = Sides::kBoth,
      .settings = {{"encoder_layers", {"encoder_layers"}, 12},
                   {"decoder_layers", {"decoder_layers"}, 12},
                   {"heads", {"encoder_attention_heads", "decoder_attention_heads"}, 16},
                   {"width", {"d_model"}, 1024},
                   {"ffn", {"encoder_ffn_dim", "decoder_ffn_dim"}, 4096},
                   {"context", {"max_position_embeddings"}, 1024},
                   {"activation", {"activation_function"}, "gelu"},
                   {"scale_embeddings", {"scale_embedding"}, false},
                   {"dropout", {"dropout"}, 0.1},
                   {"attention_dropout", {"attention_dropout"}, 0.0},
                   {"layer_drop", {"encoder_layerdrop", "decoder_layerdrop"}, 0.0}},
      .aliases = {{"hidden_size", "d_model"},
                  {"num_attention_heads", "encoder_attention_heads"},
                  {"num_hidden_layers", "encoder_layers"}},
      .form = plain_form_but({{"norm_position", "post"},
                              {"norm_eps", 1e-5},
                              {"positions", "sinusoidal"},
                              {"head_bias", true},
                              {"tied", true},
                              {"shared_embeddings", true},
                              {"separate_decoders", false}}),
      .fixed = {{"is_encoder_decoder", true},
                {"share_encoder_decoder_embeddings", true},
                {"tie_word_embeddings", true},
                {"activation_dropout", 0.0}},
      .prefix = "model.",
      .tied = {"model.shared.weight", "model.encoder.embed_tokens.weight",
               "model.decoder.embed_tokens.weight", "lm_head.weight"},
      .sinusoids = {"model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight"},
      .modules = {{"encoder.tokens", {"model.shared"}},
                  {"decoder.head.bias", {"final_logits_bias"}, Layout::kRow}},
  };
  for (const std::string side : {"encoder", "decoder"}) {
    const std::string ours = side + ".layers.{}.";
    const std::string theirs = "model." + ours;
    const std::string self = theirs + "self_attn.";
    const std::string cross = theirs + "encoder_attn.";
    family.modules.insert(
        family.modules.end(),
        {{ours + "attention.qkv", {self + "q_proj", self + "k_proj", self + "v_proj"}},
         {ours + "attention.out", {self + "out_proj"}},
         {ours + "attention_norm", {theirs + "self_attn_layer_norm"}},
         {ours + "cross.query", {cross + "q_proj"}},
         {ours + "cross.key_value", {cross + "k_proj", cross + "v_proj"}},
         {ours + "cross.out", {cross + "out_proj"}},
         {ours + "cross_norm", {theirs + "encoder_attn_layer_norm"}},
         {ours + "mlp.up", {theirs + "fc1"}},
         {ours + "mlp.down", {theirs + "fc2"}},
         {ours + "mlp_norm", {theirs + "final_layer_norm"}}});
  }
  return family;
}

}  // namespace

const std::vector<Family>& families() {
  static const std::vector<Family> all{gpt2(), llama(), neox(), bert(), roberta(), marian()};
  return all;
}

const Family* family_of(const Json& config) {
  for (const Family& family : families()) {
    if (config.value("model_type", Json()) == family.model_type) return &family;
  }
  return nullptr;
}

}  // namespace models::huggingface
