#include "tokenizers/huggingface/folder.hpp"

namespace huggingface {
namespace {

Json entry_of(const std::string& token) {
  return {{"content", token}, {"special", true}, {"normalized", false},
          {"lstrip", false},  {"rstrip", false}, {"single_word", false}};
}

// Puts the end token after every text, as the tasks do for an encoder.
Json ending_with(const std::string& token, int32_t id) {
  const auto part = [](const char* kind, const std::string& name) {
    return Json{{kind, {{"id", name}, {"type_id", 0}}}};
  };
  const Json end = part("SpecialToken", token);
  return {
      {"type", "TemplateProcessing"},
      {"single", Json::array({part("Sequence", "A"), end})},
      {"pair", Json::array({part("Sequence", "A"), end, part("Sequence", "B"), end})},
      {"special_tokens",
       {{token, {{"id", token}, {"ids", Json::array({id})}, {"tokens", Json::array({token})}}}}}};
}

}  // namespace

Specials Folder::added_after(int32_t size) const {
  Specials added;
  for (const char* token : std::span(folder_.added, folder_.added_count)) added[size++] = token;
  return added;
}

void Folder::write(const char* name, std::string_view content) const {
  th::check(folder_.file(folder_.context, name, th::borrow(content)));
}

void Folder::write_pipeline(Json pipeline, const Specials& specials, const std::string& end) const {
  pipeline["version"] = "1.0";
  add_to_pipeline(specials, pipeline);
  const bool has_encoder =
      model_type() == "bert" || model_type() == "roberta" || model_type() == "marian";
  for (const auto& [id, token] : specials) {
    if (has_encoder && token == end) pipeline["post_processor"] = ending_with(token, id);
  }
  write_json(kTokenizerFile, pipeline);

  Json settings{{"tokenizer_class", kPlainClass},
                {"eos_token", end},
                {"clean_up_tokenization_spaces", false},
                {"model_input_names", Json::array({"input_ids", "attention_mask"})}};
  add_to_settings(specials, settings);
  write_json(kSettingsFile, settings);
}

void add_to_pipeline(const Specials& specials, Json& pipeline) {
  for (const auto& [id, token] : specials) {
    Json entry = entry_of(token);
    entry["id"] = id;
    pipeline["added_tokens"].push_back(std::move(entry));
  }
}

void add_to_settings(const Specials& specials, Json& settings) {
  const std::map<std::string, const char*> keys{{TH_TOKEN_END, "eos_token"},
                                                {TH_TOKEN_UNKNOWN, "unk_token"},
                                                {TH_TOKEN_MASK, "mask_token"},
                                                {"<pad>", "pad_token"}};
  for (const auto& [id, token] : specials) {
    if (settings.contains("added_tokens_decoder")) {
      settings["added_tokens_decoder"][std::to_string(id)] = entry_of(token);
    }
    if (keys.contains(token)) settings[keys.at(token)] = token;
  }
}

}  // namespace huggingface
