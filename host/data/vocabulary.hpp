#pragma once

#include <trainhost/tokenizer.h>

#include "host/checkpoint/checkpoint.hpp"
#include "host/config/plugin.hpp"
#include "host/data/cache.hpp"
#include "host/data/chat_template.hpp"
#include "host/data/records.hpp"

namespace trainhost {

// The tokenizer's tokens, then the special tokens that the host and the tasks added. Call `build`
// or `restore` first. The const functions may be called from any thread.
class Vocabulary {
 public:
  explicit Vocabulary(const Section& section);

  // `data_key` is the cache key of the contents of `training_data`.
  void build(const th_record_source& training_data, const Json& data_key, const Cache& cache);
  void restore(const Checkpoint& checkpoint);
  // From another that was made with the same [tokenizer] table.
  void restore(const Vocabulary& other);

  const ConfiguredPlugin& plugin() const { return plugin_; }
  int32_t size() const { return tokenizer_size_ + static_cast<int32_t>(added_.size()); }
  int32_t tokenizer_size() const { return tokenizer_size_; }
  int32_t end_token() const { return end_token_; }

  // A special token's id, or -1.
  int32_t find(std::string_view name) const;
  int32_t add(std::string_view name);
  void rename(const std::string& added_name, const std::string& name) {
    std::ranges::replace(added_, added_name, name);
  }

  // Refuses a text of the user's that the tokenizer finds ambiguous.
  void check(std::string_view text) const;
  th::Tokens encode(std::string_view text, uint32_t flags = 0) const;
  // As in th_tokenizer. The added tokens' strings count as special too.
  th::Tokens encode_markup(std::string_view text, std::span<const uint8_t> is_markup) const;
  std::string decode(th::TokenSpan ids, uint32_t flags = 0) const;
  // As in th_tokenizer.
  std::vector<th_input_part> input_template(int32_t texts) const;
  std::string spelling(int32_t id) const;
  bool is_special(int32_t id) const { return id == end_token_ || find(spelling(id)) == id; }
  // The printable spelling of every id.
  std::vector<std::string> spellings() const;

  // The template that the model is trained with, if it is trained on chats or the config names one.
  const std::optional<ChatTemplate>& chat_template() const { return chat_template_; }
  void set_chat_template(ChatTemplate chosen) { chat_template_ = std::move(chosen); }
  // That one, or else the published one.
  ChatTemplate require_chat_template() const;

  // A file of the Hugging Face model that the tokenizer came with, or "".
  std::string source_text(const char* name) const;
  // The same for a file of JSON, or null.
  Json source_file(const char* name) const;

  const std::string& state() const { return state_; }
  const std::vector<std::string>& added() const { return added_; }
  // The cache key of what `encode` does.
  const Json& key() const { return key_; }

 private:
  void finish();
  void check_ids(th::TokenSpan ids) const;

  Plugin<th_tokenizer> plugin_;
  std::string state_;
  Json key_;
  std::vector<std::string> added_;
  int32_t tokenizer_size_ = 0;
  int32_t end_token_ = -1;
  std::optional<ChatTemplate> chat_template_;
};

// A plugin, its options and the contents of the files that they name, for a key in the cache.
Json plugin_key(const Section& section, const Cache& cache);

}  // namespace trainhost
