// A tokenizer in either of the forms that a model's folder may have.
#pragma once

#include <memory>
#include <trainhost/record.hpp>

#include "tokenizers/huggingface/decoders.hpp"
#include "tokenizers/huggingface/files.hpp"
#include "tokenizers/huggingface/vocabulary.hpp"

namespace huggingface {

// What a form makes of its own files.
struct Form {
  // On the heap, since `encode` borrows it.
  std::unique_ptr<Vocabulary> vocabulary;
  // Takes valid UTF-8, and TH_TEXT_* flags.
  std::function<th::Tokens(std::string_view text, uint32_t flags)> encode{};
  Decoder decode{};
  // By their TH_TOKEN_* names.
  std::map<std::string, int32_t, std::less<>> specials{};
};

Form read_tokenizer_json(const Files& files);
Form read_marian(const Files& files);

// As in tokenizer.hpp. What is wrong with the files is thrown as th::InputError.
class Tokenizer {
 public:
  explicit Tokenizer(const Files& files);

  const Vocabulary& vocabulary() const { return *form_.vocabulary; }
  th::Tokens encode(std::string_view text, uint32_t flags) const;
  std::string decode(th::TokenSpan ids, uint32_t flags) const;
  std::optional<int32_t> find_special(std::string_view name) const;

 private:
  void settle_specials(const Files& files);

  Form form_;
};

// The token that the settings name under a key such as "eos_token".
std::optional<int32_t> named_token(const Json& settings, const char* key,
                                   const Vocabulary& vocabulary);

// tokenizer_config.json, with special_tokens_map.json for what it lacks.
Json settings_in(const Files& files);

}  // namespace huggingface
