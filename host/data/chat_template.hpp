// Which chat template a model has.
#pragma once

#include "host/checkpoint/checkpoint.hpp"
#include "host/config/config.hpp"

namespace trainhost {

class Vocabulary;

struct ChatTemplate {
  // As a checkpoint and a Hugging Face folder name it.
  static constexpr const char* kFile = "chat_template.jinja";

  std::string source;
  // Further variables, such as enable_thinking.
  Json variables = Json::object();
  // The day that strftime_now gives, as "2025-01-31". A run keeps its first, to resume exactly.
  std::string date = today();

  static std::string today();
  // The one that a run was trained with, if any.
  static std::optional<ChatTemplate> stored_in(const Checkpoint& checkpoint);
  // The one that came with a pretrained tokenizer, if any.
  static std::optional<ChatTemplate> published_with(const Vocabulary& vocabulary);

  // The entry for a manifest. The source goes into kFile.
  Json settings() const { return {{"variables", variables}, {"date", date}}; }
  // The cache key of what it makes of conversations, beyond the tokenizer's own.
  Json key(const Vocabulary& vocabulary) const;
};

// For a new run. It takes the config's template, or else keeps that of model.init. If there is none
// and the run `has_chats`, it takes the published one, or else ChatML.
void choose_chat_template(Vocabulary& vocabulary, const TokenizerConfig& config, bool has_chats);

// For a run's checkpoint, which has its own template. The user may name another file, but the run's
// config may not: it could be someone else's, and name a private file.
void override_chat_template(Vocabulary& vocabulary, const TokenizerConfig& config, Author of_file);

// The strings of the special tokens, by the names that templates know them by, such as "eos_token".
Json special_token_variables(const Vocabulary& vocabulary);

// A conversation as text for a tokenizer to learn from: its strings, and those of ChatML.
std::string tokenizer_text_of(std::string_view conversation);

}  // namespace trainhost
