// SentencePiece's compiled rules of normalisation, applied as the `tokenizers` library does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace huggingface {

class Charsmap {
 public:
  explicit Charsmap(std::string_view base64);

  std::string apply(std::string_view text) const;

 private:
  // The replacement for the shortest start of `text` that has one.
  std::optional<std::string_view> find(std::string_view text) const;
  void append_grapheme(std::string_view grapheme, std::string& output) const;

  // A double-array trie, whose leaves are offsets into `replacements_`. A NUL ends each of those.
  std::vector<uint32_t> trie_;
  std::string replacements_;
};

}  // namespace huggingface
