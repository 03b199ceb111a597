#include "tools/gguf/tokenizer.hpp"

#include <regex>

#include "common/huggingface/auto_tokenizer.hpp"
#include "common/huggingface/post_processor.hpp"
#include "common/huggingface/settings.hpp"
#include "host/support/messages.hpp"
#include "tools/gguf/pipeline.hpp"

namespace gguf {
namespace {

using huggingface::Files;
using huggingface::list_at;
using huggingface::member;

// llama.cpp's llama_token_type.
enum TokenType : int32_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

struct Vocabulary {
  std::vector<std::string> tokens;
  std::vector<int32_t> types;
  std::map<std::string, int32_t> ids;

  void set(int32_t id, const std::string& token, TokenType type) {
    tokens.at(id) = token;
    types.at(id) = type;
    ids[token] = id;
  }

  std::optional<int32_t> find(const Json& token) const {
    const auto found = token.is_null() ? ids.end() : ids.find(huggingface::spelling_of(token));
    return found == ids.end() ? std::nullopt : std::optional(found->second);
  }
};

Vocabulary vocabulary_of(const Json& pipeline, int32_t size, bool is_byte_level) {
  Vocabulary vocabulary{{}, std::vector<int32_t>(size, kUnused), {}};
  for (int32_t id = 0; id < size; ++id) vocabulary.tokens.push_back(fmt::format("[PAD{}]", id));
  const Json& model = pipeline.at("model");
  const std::regex byte("<0x[0-9A-F]{2}>");
  for (const auto& [token, id] : model.at("vocab").items()) {
    vocabulary.set(id, token, kNormal);
  }
  for (const Json& added : list_at(pipeline, "added_tokens")) {
    const bool is_special = member(added, "special") == true;
    vocabulary.set(added.at("id"), added.at("content"), is_special ? kControl : kUserDefined);
  }
  if (is_byte_level) return vocabulary;
  for (const auto& [token, id] : vocabulary.ids) {
    if (std::regex_match(token, byte)) vocabulary.types[id] = kByte;
    if (member(model, "unk_token") == token) vocabulary.types[id] = kUnknown;
  }
  return vocabulary;
}

// A tokenizer.json has each merge as a pair, or as its two halves with a space between.
std::vector<std::pair<std::string, std::string>> merges_of(const Json& model) {
  std::vector<std::pair<std::string, std::string>> merges;
  for (const Json& merge : list_at(model, "merges")) {
    if (merge.is_array()) {
      merges.emplace_back(merge.at(0), merge.at(1));
    } else {
      const auto& text = merge.get_ref<const std::string&>();
      merges.emplace_back(text.substr(0, text.find(' ')), text.substr(text.find(' ') + 1));
    }
  }
  return merges;
}

void add_byte_level(const Json& pipeline, Writer& writer) {
  std::vector<std::string> merges;
  for (const auto& [left, right] : merges_of(pipeline.at("model"))) {
    merges.push_back(fmt::format("{} {}", left, right));
  }
  writer.set_text("tokenizer.ggml.model", "gpt2");
  writer.set_text("tokenizer.ggml.pre", pre_tokenizer_name(pipeline));
  writer.set_list("tokenizer.ggml.merges", merges);
}

// llama.cpp joins the two neighbours that make the token with the highest score, so the scores
// follow the order of the merges.
void add_sentencepiece(const Json& pipeline, const Vocabulary& vocabulary, Writer& writer) {
  const auto merges = merges_of(pipeline.at("model"));
  std::vector<float> scores(vocabulary.tokens.size(), -static_cast<float>(merges.size()));
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    float& score = scores[vocabulary.ids.at(merges[rank].first + merges[rank].second)];
    score = std::max(score, -static_cast<float>(rank));
  }
  writer.set_text("tokenizer.ggml.model", "llama");
  writer.set_text("tokenizer.ggml.pre", "default");
  writer.set_flag("tokenizer.ggml.add_space_prefix", adds_space(pipeline));
  writer.set_list("tokenizer.ggml.scores", scores);
}

// The first is the tokenizer's own, because llama.cpp gives that one to a template as eos_token.
th::Tokens end_tokens(const Files& files, std::optional<int32_t> own) {
  th::Tokens ends;
  const Json generation = huggingface::object_in(files, huggingface::kGenerationFile);
  for (const Json& id : generation.at("eos_token_id")) ends.push_back(id);
  std::ranges::stable_partition(ends, [&](int32_t id) { return id == own; });
  return ends;
}

void add_special_tokens(const Files& files, const Json& pipeline, const Vocabulary& vocabulary,
                        Writer& writer) {
  const Json settings = huggingface::settings_in(files);
  const auto named = [&](const char* key) { return vocabulary.find(member(settings, key)); };
  const auto set_id = [&](const char* name, std::optional<int32_t> id) {
    if (id) writer.set_count(fmt::format("tokenizer.ggml.{}_token_id", name), *id);
  };
  const th::Tokens ends = end_tokens(files, named("eos_token"));
  constexpr std::array kEndKeys{"eos", "eot", "eom"};
  for (size_t i = 0; i < ends.size(); ++i) {
    if (i < kEndKeys.size()) {
      set_id(kEndKeys.at(i), ends[i]);
    } else {
      trainhost::warn("llama.cpp takes three end tokens, so it may not stop at {}",
                      vocabulary.tokens.at(ends[i]));
    }
  }
  writer.set_list("tokenizer.ggml.eos_token_ids", ends);  // Ollama reads this list.

  const auto [prefix, suffix] = huggingface::read_post_processor(pipeline);
  if (prefix.size() > 1 || (!suffix.empty() && suffix != th::Tokens{ends.at(0)})) {
    const auto spelt = [&](const th::Tokens& ids) {
      std::string text;
      for (const int32_t id : ids) text += vocabulary.tokens.at(id);
      return text;
    };
    trainhost::note("in llama.cpp, lay out a prompt as: {}TEXT{}",
                    prefix.size() > 1 ? spelt(prefix) : "", spelt(suffix));
  }
  writer.set_flag("tokenizer.ggml.add_bos_token", prefix.size() == 1);
  writer.set_flag("tokenizer.ggml.add_eos_token", suffix == th::Tokens{ends.at(0)});
  set_id("bos", prefix.size() == 1 ? prefix[0] : named("bos_token").value_or(ends.at(0)));
  set_id("unknown", named("unk_token"));
  set_id("padding", named("pad_token"));
}

void add_chat_template(const Files& files, Writer& writer) {
  const std::string key = "tokenizer.chat_template";
  const Json settings = huggingface::settings_in(files);
  const Json& inner = member(settings, "chat_template");
  if (files.contains(huggingface::kChatTemplateFile)) {
    writer.set_text(key, files.at(huggingface::kChatTemplateFile));
  } else if (inner.is_string()) {
    writer.set_text(key, inner);
  } else {
    for (const Json& each : inner) {
      const std::string name = each.at("name");
      writer.set_text(name == "default" ? key : fmt::format("{}.{}", key, name),
                      each.at("template"));
    }
  }
}

// GGUF has no flag for a token that swallows the spaces after it. llama.cpp has Phi-3's do so if
// the model's name says "phi3", and then looks up some of them.
bool strips_as_phi3(const Json& pipeline, const Vocabulary& vocabulary) {
  const auto strips = [](const Json& token) {
    return token.at("content") == "<|end|>" && member(token, "rstrip") == true;
  };
  return std::ranges::any_of(list_at(pipeline, "added_tokens"), strips) &&
         std::ranges::all_of(std::array{"<unk>", "<s>", "</s>", "<|endoftext|>"},
                             [&](const char* token) { return vocabulary.ids.contains(token); });
}

}  // namespace

void add_tokenizer(const Files& files, Writer& writer) {
  const Json pipeline = huggingface::resolve(files).pipeline;
  const bool has_byte_letters = is_byte_level(pipeline);
  const int32_t size = huggingface::object_in(files, huggingface::kModelFile).at("vocab_size");
  const Vocabulary vocabulary = vocabulary_of(pipeline, size, has_byte_letters);
  if (has_byte_letters) {
    add_byte_level(pipeline, writer);
  } else {
    add_sentencepiece(pipeline, vocabulary, writer);
  }
  writer.set_list("tokenizer.ggml.tokens", vocabulary.tokens);
  writer.set_list("tokenizer.ggml.token_type", vocabulary.types);
  add_special_tokens(files, pipeline, vocabulary, writer);
  add_chat_template(files, writer);
  if (strips_as_phi3(pipeline, vocabulary)) writer.set_text("general.name", "phi3");
}

}  // namespace gguf
