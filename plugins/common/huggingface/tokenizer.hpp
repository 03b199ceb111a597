// A pretrained tokenizer, read from a tokenizer.json or from Marian's or M2M100's files.
#pragma once

#include <memory>
#include <trainhost/record.hpp>

#include "common/huggingface/decoders.hpp"
#include "common/huggingface/files.hpp"
#include "common/huggingface/input_template.hpp"
#include "common/huggingface/vocabulary.hpp"

namespace huggingface {

// The part of a tokenizer that depends on the format of its files.
struct Backend {
  // On the heap, since `encode` borrows it.
  std::unique_ptr<Vocabulary> vocabulary;
  // Takes valid UTF-8, and TH_TEXT_* flags.
  std::function<th::Tokens(std::string_view text, uint32_t flags)> encode{};
  // As in th_tokenizer, for valid UTF-8. Marian's files have no special token that a template uses.
  std::function<th::Tokens(std::string_view text, std::span<const uint8_t> is_markup,
                           uint32_t flags)>
      encode_markup{};
  // The first special token that valid UTF-8 spells.
  std::function<std::optional<int32_t>(std::string_view text)> find_special_in{};
  Decoder decode{};
  // By their TH_TOKEN_* names.
  std::map<std::string, int32_t, std::less<>> specials{};
  InputTemplates templates{};
};

// Unless `parses_specials` is set, a special token that is written out in the text stays plain
// text.
Backend read_tokenizer_json(const Files& files, bool parses_specials);
Backend read_sentencepiece_files(const Files& files, bool parses_specials);

// The methods are those of <trainhost/tokenizer.hpp>. A fault in the files is thrown as
// th::InputError.
class Tokenizer {
 public:
  Tokenizer(const Files& files, bool parses_specials);

  const Vocabulary& vocabulary() const { return *backend_.vocabulary; }
  th::Tokens encode(std::string_view text, uint32_t flags) const;
  th::Tokens encode_markup(std::string_view text, std::span<const uint8_t> is_markup,
                           uint32_t flags) const;
  std::string decode(th::TokenSpan ids, uint32_t flags) const;
  std::optional<int32_t> find_special(std::string_view name) const;
  InputTemplate input_template(int32_t texts) const { return backend_.templates.at(texts - 1); }
  // The first special token that the text spells.
  std::optional<int32_t> find_special_in(std::string_view text) const;

 private:
  void resolve_special_tokens(const Files& files);

  Backend backend_;
};

}  // namespace huggingface
