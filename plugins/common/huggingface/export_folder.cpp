#include "common/huggingface/export_folder.hpp"

#include "common/huggingface/classes.hpp"

namespace huggingface {
namespace {

Json entry_of(const std::string& token) {
  return {{"content", token}, {"special", true}, {"normalized", false},
          {"lstrip", false},  {"rstrip", false}, {"single_word", false}};
}

}  // namespace

Specials ExportFolder::added_after(int32_t size) const {
  Specials added;
  for (const char* token : std::span(folder_.added, folder_.added_count)) added[size++] = token;
  return added;
}

PostProcessor ExportFolder::post_processor() const {
  return {{folder_.prefix, folder_.prefix + folder_.prefix_count},
          {folder_.suffix, folder_.suffix + folder_.suffix_count}};
}

void ExportFolder::check_class(std::string_view name) const {
  if (model_type() != "qwen2" || name == kQwenClass) return;
  throw th::InputError("transformers reads a Qwen2 model only with a tokenizer like Qwen's own");
}

void ExportFolder::write(const char* name, std::string_view content) const {
  th::check(folder_.file(folder_.context, name, th::borrow(content)));
}

void ExportFolder::write_pipeline(Json pipeline, const Specials& specials,
                                  const std::string& end) const {
  check_class(kPlainClass);
  pipeline["version"] = "1.0";
  add_to_pipeline(specials, pipeline);
  set_post_processor(post_processor(), pipeline);
  write_json(kTokenizerFile, pipeline);
  write_settings({{"tokenizer_class", kPlainClass},
                  {"model_input_names", Json::array({"input_ids", "attention_mask"})}},
                 specials, end);
}

void ExportFolder::write_settings(Json settings, const Specials& specials,
                                  const std::string& end) const {
  settings.update({{"eos_token", end},
                   {"clean_up_tokenization_spaces", false},
                   {"split_special_tokens", !is_for_encoder()}});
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
