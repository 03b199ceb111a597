#include "common/huggingface/classes.hpp"

#include <map>

namespace huggingface {
namespace {

constexpr const char* kQwenWords =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";

Json step(const char* type, Json settings = Json::object()) {
  settings["type"] = type;
  return settings;
}

Json sequence(const char* key, Json::array_t steps) {
  return step("Sequence", {{key, std::move(steps)}});
}

Json byte_level(const Json& settings, bool splits) {
  return step("ByteLevel", {{"add_prefix_space", setting(settings, "add_prefix_space", false)},
                            {"trim_offsets", true},
                            {"use_regex", splits}});
}

Json metaspace(const char* scheme, bool splits) {
  return step("Metaspace", {{"replacement", "▁"}, {"prepend_scheme", scheme}, {"split", splits}});
}

Json replacing(const char* kind, const char* pattern, const char* content) {
  return step("Replace", {{"pattern", {{kind, pattern}}}, {"content", content}});
}

Json unknown_in(const Json& settings) {
  const Json& unknown = settings.at("unk_token");
  return unknown.is_object() ? unknown.at("content") : unknown;
}

Json bert_parts(const Json& settings, const Json& /*file*/) {
  return {{"normalizer",
           step("BertNormalizer",
                {{"clean_text", true},
                 {"handle_chinese_chars", setting(settings, "tokenize_chinese_chars", true)},
                 {"strip_accents", member(settings, "strip_accents")},
                 {"lowercase", setting(settings, "do_lower_case", true)}})},
          {"pre_tokenizer", step("BertPreTokenizer")},
          {"decoder", step("WordPiece", {{"prefix", "##"}, {"cleanup", true}})},
          {"model", step("WordPiece", {{"unk_token", unknown_in(settings)},
                                       {"continuing_subword_prefix", "##"},
                                       {"max_input_chars_per_word", 100}})}};
}

Json gpt2_parts(const Json& settings, const Json& /*file*/) {
  return {{"normalizer", nullptr},
          {"pre_tokenizer", byte_level(settings, true)},
          {"decoder", byte_level(settings, true)},
          {"model", step("BPE")}};
}

Json neox_parts(const Json& settings, const Json& file) {
  Json parts = gpt2_parts(settings, file);
  parts["normalizer"] = step("NFC");
  return parts;
}

Json qwen_parts(const Json& settings, const Json& file) {
  Json parts = neox_parts(settings, file);
  const Json words = step(
      "Split", {{"pattern", {{"Regex", kQwenWords}}}, {"behavior", "Isolated"}, {"invert", false}});
  parts["pre_tokenizer"] = sequence("pretokenizers", {words, byte_level(settings, false)});
  return parts;
}

Json llama_parts(const Json& settings, const Json& /*file*/) {
  const bool adds_space = setting(settings, "add_prefix_space", true);
  const char* scheme = setting(settings, "legacy", false) ? "always" : "first";
  Json::array_t decoders{replacing("String", "▁", " "), step("ByteFallback"), step("Fuse")};
  if (adds_space) decoders.push_back(step("Strip", {{"content", " "}, {"start", 1}, {"stop", 0}}));
  return {{"normalizer", nullptr},
          {"pre_tokenizer", metaspace(adds_space ? scheme : "never", false)},
          {"decoder", sequence("decoders", std::move(decoders))},
          {"model", step("BPE", {{"fuse_unk", true}, {"byte_fallback", true}})}};
}

Json code_llama_parts(const Json& settings, const Json& file) {
  return llama_parts({{"add_prefix_space", member(settings, "add_prefix_space")}}, file);
}

Json gemma_parts(const Json& settings, const Json& /*file*/) {
  return {
      {"normalizer", replacing("String", " ", "▁")},
      {"pre_tokenizer", step("Split", {{"pattern", {{"String", " "}}},
                                       {"behavior", "MergedWithPrevious"},
                                       {"invert", false}})},
      {"decoder",
       sequence("decoders", {replacing("String", "▁", " "), step("ByteFallback"), step("Fuse")})},
      {"model",
       step("BPE",
            {{"unk_token", unknown_in(settings)}, {"fuse_unk", true}, {"byte_fallback", true}})}};
}

// The file's normalizer from SentencePiece, or null.
Json precompiled_in(const Json& file) {
  for (const Json* each : steps_of(member(file, "normalizer"), "normalizers")) {
    if (member(*each, "type") == "Precompiled") return *each;
  }
  return nullptr;
}

Json nllb_parts(const Json& settings, const Json& file) {
  if (setting(settings, "legacy_behaviour", false)) unimplemented("setting", "legacy_behaviour");
  Json normalizer = precompiled_in(file);
  if (!normalizer.is_null()) {
    normalizer = sequence("normalizers", {normalizer, replacing("Regex", " {2,}", " ")});
  }
  return {{"normalizer", normalizer},
          {"pre_tokenizer", metaspace("always", true)},
          {"decoder", metaspace("always", true)},
          {"model", step("BPE", {{"unk_token", unknown_in(settings)}, {"fuse_unk", true}})}};
}

Json unigram_parts(const Json& file, int unknown_id, bool adds_space) {
  const Json spaces = metaspace(adds_space ? "always" : "never", true);
  return {{"normalizer", precompiled_in(file)},
          {"pre_tokenizer", sequence("pretokenizers", {step("WhitespaceSplit"), spaces})},
          {"decoder", spaces},
          {"model", step("Unigram", {{"unk_id", static_cast<size_t>(unknown_id)}})}};
}

Json xlm_roberta_parts(const Json& settings, const Json& file) {
  return unigram_parts(file, 3, setting(settings, "add_prefix_space", true));
}

Json t5_parts(const Json& /*settings*/, const Json& file) { return unigram_parts(file, 2, true); }

std::map<std::string, TokenizerClass, std::less<>> all_classes() {
  using enum TokenizerClass::Kind;
  using enum TokenizerClass::Template;
  const auto with = [](Json base, const Json& more) {
    base.update(more);
    return base;
  };
  const Json bert{{"unk_token", "[UNK]"},
                  {"sep_token", "[SEP]"},
                  {"pad_token", "[PAD]"},
                  {"cls_token", "[CLS]"},
                  {"mask_token", "[MASK]"}};
  const Json gpt2{{"unk_token", "<|endoftext|>"},
                  {"bos_token", "<|endoftext|>"},
                  {"eos_token", "<|endoftext|>"}};
  const Json llama{{"unk_token", "<unk>"}, {"bos_token", "<s>"}, {"eos_token", "</s>"}};
  const Json roberta = with(llama, {{"sep_token", "</s>"},
                                    {"pad_token", "<pad>"},
                                    {"cls_token", "<s>"},
                                    {"mask_token", "<mask>"}});
  const Json code_llama = with(llama, {{"prefix_token", "▁<PRE>"},
                                       {"middle_token", "▁<MID>"},
                                       {"suffix_token", "▁<SUF>"},
                                       {"eot_token", "▁<EOT>"},
                                       {"add_bos_token", true}});
  const Json neox = with(gpt2, {{"pad_token", "<|padding|>"}});
  const Json qwen = with(gpt2, {{"bos_token", nullptr}});
  const Json t5 = with(llama, {{"bos_token", nullptr}, {"pad_token", "<pad>"}});
  const Json gemma{{"unk_token", "<unk>"},
                   {"bos_token", "<bos>"},
                   {"eos_token", "<eos>"},
                   {"pad_token", "<pad>"},
                   {"mask_token", "<mask>"}};
  const Json nllb = with(roberta, {{"src_lang", "eng_Latn"}});
  return {
      {"BartTokenizer", {kByteLevelBpe, kClsAndSep, roberta, gpt2_parts}},
      {"BertTokenizer", {kWordPiece, kClsAndSep, bert, bert_parts}},
      {"CodeLlamaTokenizer", {kOtherBpe, kByFlags, code_llama, code_llama_parts}},
      {"DistilBertTokenizer", {kWordPiece, kClsAndSep, bert, bert_parts}},
      {"GemmaTokenizer", {kOtherBpe, kAsInFile, gemma, gemma_parts}},
      {"GPT2Tokenizer", {kByteLevelBpe, kAsInFile, gpt2, gpt2_parts}},
      {"GPTNeoXTokenizer", {kByteLevelBpe, kByFlags, neox, neox_parts}},
      {"LlamaTokenizer", {kOtherBpe, kAsInFile, llama, llama_parts}},
      {kNllbClass, {kOtherBpe, kLanguageAndEos, nllb, nllb_parts}},
      {kQwenClass, {kByteLevelBpe, kAsInFile, qwen, qwen_parts}},
      {"RobertaTokenizer", {kByteLevelBpe, kClsAndSep, roberta, gpt2_parts}},
      {"T5Tokenizer", {kUnigram, kEos, t5, t5_parts}},
      {"XLMRobertaTokenizer", {kUnigram, kBosAndEos, roberta, xlm_roberta_parts}},
  };
}

}  // namespace

const TokenizerClass* find_class(std::string_view name) {
  static const auto classes = all_classes();
  const auto found = classes.find(name);
  return found == classes.end() ? nullptr : &found->second;
}

std::string class_of_family(const std::string& model_type) {
  static const Json families{{"bart", "RobertaTokenizer"},
                             {"bert", "BertTokenizer"},
                             {"distilbert", "BertTokenizer"},
                             {"electra", "BertTokenizer"},
                             {"gpt2", "GPT2Tokenizer"},
                             {"gpt_neox", "GPTNeoXTokenizer"},
                             {"gemma2", "GemmaTokenizer"},
                             {"gemma3", "GemmaTokenizer"},
                             {"gemma3_text", "GemmaTokenizer"},
                             {"qwen2", kQwenClass},
                             {"qwen3", kQwenClass},
                             {"roberta", "RobertaTokenizer"},
                             {"t5", "T5Tokenizer"},
                             {"xlm-roberta", "XLMRobertaTokenizer"}};
  return families.value(model_type, "");
}

}  // namespace huggingface
