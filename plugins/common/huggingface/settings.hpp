// What tokenizer_config.json, special_tokens_map.json and added_tokens.json say of a tokenizer.
#pragma once

#include "common/huggingface/files.hpp"
#include "common/huggingface/vocabulary.hpp"

namespace huggingface {

// The settings that name a special token, in the order in which transformers adds them.
inline constexpr std::array kTokenKeys{"bos_token", "eos_token", "unk_token", "sep_token",
                                       "pad_token", "cls_token", "mask_token"};

// tokenizer_config.json, merged with special_tokens_map.json.
Json settings_in(const Files& files);

// The text of a token that a setting gives as a string, or as an object with flags.
std::string spelling_of(const Json& token);

// The token that the settings name under a key such as "eos_token".
std::optional<int32_t> named_token(const Json& settings, const char* key,
                                   const Vocabulary& vocabulary);

// The added tokens that transformers' tokenizer ends up with, as a tokenizer.json lists them.
class AddedTokenList {
 public:
  // `model_tokens` is the model's "vocab".
  explicit AddedTokenList(const Json& model_tokens);

  // The token keeps the id that its spelling has already, or else takes the next one.
  void add(const Json& token);
  // Adds what the settings and the older files list, and then the special tokens that they name.
  // `in_file` are the added tokens of the tokenizer.json. `defaults` are the class's settings.
  void add_from_settings(const Files& files, std::span<const Json> in_file, const Json& defaults);

  std::optional<int32_t> find(const std::string& spelling) const;
  Json to_json() const;

 private:
  Vocabulary vocabulary_;
  std::map<int32_t, Json> entries_;
  int32_t next_id_;
};

}  // namespace huggingface
