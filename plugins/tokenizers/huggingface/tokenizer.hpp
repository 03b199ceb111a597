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
  // The first special token that valid UTF-8 spells.
  std::function<std::optional<int32_t>(std::string_view text)> find_spelled{};
  Decoder decode{};
  // By their TH_TOKEN_* names.
  std::map<std::string, int32_t, std::less<>> specials{};
};

// Unless a form `parses_specials`, the spellings of its special tokens stay text.
Form read_tokenizer_json(const Files& files, bool parses_specials);
Form read_marian(const Files& files, bool parses_specials);

// As in tokenizer.hpp. What is wrong with the files is thrown as th::InputError.
class Tokenizer {
 public:
  Tokenizer(const Files& files, bool parses_specials);

  const Vocabulary& vocabulary() const { return *form_.vocabulary; }
  th::Tokens encode(std::string_view text, uint32_t flags) const;
  std::string decode(th::TokenSpan ids, uint32_t flags) const;
  std::optional<int32_t> find_special(std::string_view name) const;
  // The first special token that the text spells.
  std::optional<int32_t> find_spelled(std::string_view text) const;

 private:
  void settle_specials(const Files& files);

  Form form_;
};

}  // namespace huggingface
