#include "common/huggingface/auto_tokenizer.hpp"

#include <fmt/format.h>

#include <trainhost/error.hpp>

#include "common/huggingface/characters.hpp"
#include "common/huggingface/classes.hpp"
#include "common/huggingface/models.hpp"
#include "common/huggingface/post_processor.hpp"
#include "common/huggingface/settings.hpp"

namespace huggingface {
namespace {

using Kind = TokenizerClass::Kind;

void refuse_unimplemented(const Json& settings) {
  for (const char* key : {"auto_map", "fast_tokenizer_files", "fix_mistral_regex", "gguf_file",
                          "init_inputs", "post_processor"}) {
    const Json& value = member(settings, key);
    if (!value.empty() && value != false) unimplemented("setting of tokenizer_config.json", key);
  }
}

std::vector<std::string_view> lines_in(const Files& files, const char* name) {
  std::vector<std::string_view> lines = unicode::split(files.at(name), '\n');
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

// The tokenizer.json, or as much of one as the older files give.
Json stored_pipeline(const Files& files) {
  if (files.contains(kWordPiecesFile)) {
    Json ids = Json::object();
    for (size_t id = 0; const std::string_view line : lines_in(files, kWordPiecesFile)) {
      ids[strip_right(line)] = id++;
    }
    return {{"version", "1.0"}, {"model", {{"type", "WordPiece"}, {"vocab", std::move(ids)}}}};
  }
  if (files.contains(kMergesFile)) {
    Json model{{"type", "BPE"}, {"merges", Json::array()}};
    model["vocab"] = object_in(files, kVocabularyFile);
    for (const std::string_view line : lines_in(files, kMergesFile)) {
      if (!line.empty() && !line.starts_with("#version")) model["merges"].push_back(line);
    }
    return {{"version", "1.0"}, {"decoder", {{"type", "ByteLevel"}}}, {"model", std::move(model)}};
  }
  Json pipeline = object_in(files, kTokenizerFile);
  if (!member(pipeline, "model").is_object()) {
    throw th::InputError("it has no \"model\", as a tokenizer.json does");
  }
  return pipeline;
}

Kind kind_of(const Json& pipeline) {
  const std::string type = model_type(pipeline.at("model"));
  if (type != "BPE") return type == "Unigram" ? Kind::kUnigram : Kind::kWordPiece;
  const Json letters{member(pipeline, "pre_tokenizer"), member(pipeline, "decoder")};
  return letters.dump().find("\"ByteLevel\"") == std::string::npos ? Kind::kOtherBpe
                                                                   : Kind::kByteLevelBpe;
}

std::string choose_class(const Files& files, Kind kind) {
  const auto family = setting<std::string>(object_in(files, kModelFile), "model_type", "");
  const bool has_pipeline = files.contains(kTokenizerFile);
  std::string name = named_class(files);
  if (name.empty()) {
    // The family's class would drop or mangle text if the vocabulary is of another kind.
    name = class_of_family(family);
    if (!name.empty() && find_class(name)->kind == kind) return name;
    if (has_pipeline) return kPlainClass;
    return kind == Kind::kWordPiece ? "BertTokenizer" : "GPT2Tokenizer";
  }
  // AutoTokenizer knows that many folders name a class wrongly.
  if (family == "qwen2" && kind == Kind::kByteLevelBpe) return kQwenClass;
  const bool is_misnamed = family == "mistral" || family == "phi3" ||
                           (name == "LlamaTokenizer" && kind == Kind::kByteLevelBpe);
  if (has_pipeline && (is_plain_class(name) || is_misnamed)) return kPlainClass;
  const TokenizerClass* found = find_class(name);
  if (found == nullptr && has_pipeline) {
    throw th::InputError(fmt::format(
        "the tokenizer_class '{}' is not implemented. To follow its tokenizer.json as it is, set "
        "tokenizer.plugin to \"huggingface\" and tokenizer.file to that file.",
        unicode::excerpt(name)));
  }
  if (found == nullptr || found->kind != kind) {
    throw th::InputError(fmt::format("the tokenizer_class '{}' is not implemented for these files",
                                     unicode::excerpt(name)));
  }
  return name;
}

// The settings that name the tokens before and after a text; null for none.
std::pair<const char*, const char*> template_keys(TokenizerClass::Template text_template,
                                                  const Json& settings) {
  using enum TokenizerClass::Template;
  if (text_template == kClsAndSep) return {"cls_token", "sep_token"};
  if (text_template == kBosAndEos) return {"bos_token", "eos_token"};
  if (text_template == kLanguageAndEos) return {"src_lang", "eos_token"};
  if (text_template == kEos) return {nullptr, "eos_token"};
  return {setting(settings, "add_bos_token", false) ? "bos_token" : nullptr,
          setting(settings, "add_eos_token", false) ? "eos_token" : nullptr};
}

void rebuild(const TokenizerClass& rules, const Files& files, const AddedTokenList& added,
             Json& pipeline) {
  Json own = settings_in(files);
  // Beside a tokenizer.json, transformers drops these two.
  const bool has_pipeline = files.contains(kTokenizerFile);
  if (has_pipeline) {
    for (const char* key : {"add_bos_token", "add_eos_token"}) own.erase(key);
  }
  if (member(own, "src_lang").is_null()) own.erase("src_lang");
  Json settings = rules.defaults;
  settings.update(own);

  Json parts = rules.parts(settings, pipeline);
  for (const char* key : {"vocab", "merges"}) {
    if (pipeline["model"].contains(key)) parts["model"][key] = std::move(pipeline["model"][key]);
  }
  for (const auto& [key, part] : parts.items()) pipeline[key] = std::move(part);

  if (rules.text_template == TokenizerClass::Template::kAsInFile && has_pipeline) return;
  const auto tokens_under = [&](const char* key) -> th::Tokens {
    if (key == nullptr || member(settings, key).is_null()) return {};
    const std::string spelling = spelling_of(settings[key]);
    if (const std::optional<int32_t> id = added.find(spelling)) return {*id};
    throw th::InputError(fmt::format("the {} '{}' is not in the vocabulary", key, spelling));
  };
  const auto [before, after] = template_keys(rules.text_template, settings);
  set_post_processor({tokens_under(before), tokens_under(after)}, pipeline);
}

}  // namespace

ResolvedTokenizer resolve(const Files& files) {
  Json pipeline = stored_pipeline(files);
  if (!follows_settings(files)) return {kPlainClass, std::move(pipeline)};
  refuse_unimplemented(settings_in(files));
  std::string name = choose_class(files, kind_of(pipeline));
  const TokenizerClass* rules = find_class(name);

  AddedTokenList added(member(pipeline["model"], "vocab"));
  const std::span<const Json> in_file = list_at(pipeline, "added_tokens");
  if (rules == nullptr) {
    for (const Json& token : in_file) added.add(token);
  }
  added.add_from_settings(files, in_file, rules == nullptr ? Json::object() : rules->defaults);
  pipeline["added_tokens"] = added.to_json();
  if (rules != nullptr) rebuild(*rules, files, added, pipeline);
  return {std::move(name), std::move(pipeline)};
}

std::string named_class(const Files& files) {
  auto name = setting(object_in(files, kSettingsFile), "tokenizer_class",
                      setting<std::string>(object_in(files, kModelFile), "tokenizer_class", ""));
  constexpr std::string_view kSuffix = "Fast";
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  return name;
}

bool is_plain_class(std::string_view name) {
  return name == "PreTrainedTokenizer" || name == "TokenizersBackend" || name == "BloomTokenizer";
}

}  // namespace huggingface
