// Byte-pair merges over the characters of a word.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace tokenizers {

// A word's last character carries this, so that endings have merges of their own.
inline constexpr std::string_view kWordEnd = "</w>";

class Merges {
 public:
  using Pair = std::pair<std::string, std::string>;

  // An earlier merge wins over a later one.
  void add(std::string left, std::string right);
  const std::vector<Pair>& pairs() const { return pairs_; }

  // The pieces of a word that is not empty. The last ends in kWordEnd.
  std::vector<std::string> apply(std::string_view word) const;

  // The merge that makes `piece`, or null.
  const Pair* halves(const std::string& piece) const;

 private:
  size_t rank(const std::string& left, const std::string& right) const;

  std::vector<Pair> pairs_;
  std::unordered_map<std::string, size_t> rank_of_pair_;
  std::unordered_map<std::string, size_t> rank_of_piece_;
};

}  // namespace tokenizers
