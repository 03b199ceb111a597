#include "tokenizers/merges.hpp"

#include <cstdint>

#include "common/unicode.hpp"

namespace tokenizers {
namespace {

constexpr size_t kNever = SIZE_MAX;

}  // namespace

void Merges::add(std::string left, std::string right) {
  rank_of_pair_.emplace(left + ' ' + right, pairs_.size());
  rank_of_piece_.emplace(left + right, pairs_.size());
  pairs_.emplace_back(std::move(left), std::move(right));
}

std::vector<std::string> Merges::apply(std::string_view word) const {
  std::vector<std::string> pieces;
  unicode::for_each_character(
      word, [&](const unicode::Character& character) { pieces.emplace_back(character.bytes); });
  pieces.back() += kWordEnd;

  while (true) {
    size_t best = kNever;
    for (size_t i = 1; i < pieces.size(); ++i) {
      best = std::min(best, rank(pieces[i - 1], pieces[i]));
    }
    if (best == kNever) return pieces;

    const auto& [left, right] = pairs_[best];
    std::vector<std::string> merged;
    for (std::string& piece : pieces) {
      if (!merged.empty() && merged.back() == left && piece == right) {
        merged.back() += piece;
      } else {
        merged.push_back(std::move(piece));
      }
    }
    pieces = std::move(merged);
  }
}

const Merges::Pair* Merges::halves(const std::string& piece) const {
  const auto found = rank_of_piece_.find(piece);
  return found == rank_of_piece_.end() ? nullptr : &pairs_[found->second];
}

size_t Merges::rank(const std::string& left, const std::string& right) const {
  const auto found = rank_of_pair_.find(left + ' ' + right);
  return found == rank_of_pair_.end() ? kNever : found->second;
}

}  // namespace tokenizers
