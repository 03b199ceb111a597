#include "common/huggingface/vocabulary.hpp"

#include <fmt/format.h>

#include <trainhost/error.hpp>

#include "common/unicode.hpp"

namespace huggingface {
namespace {

// How far ids may exceed the number of the model's tokens, to allow for added tokens and gaps.
constexpr size_t kSpareIds = size_t{1} << 18;

}  // namespace

Vocabulary::Vocabulary(const Json& tokens) : id_limit_(tokens.size() + kSpareIds) {
  if (!tokens.is_structured() || tokens.empty()) throw th::InputError("it has no vocabulary");
  ids_.reserve(tokens.size());
  for (auto token = tokens.begin(); token != tokens.end(); ++token) {
    const bool is_listed = tokens.is_array();
    const auto& spelling = is_listed ? token->at(0).get_ref<const std::string&>() : token.key();
    ids_[spelling] = is_listed ? place(spelling, spellings_.size()) : place(spelling, *token);
    longest_ = std::max(longest_, spelling.size());
  }
}

int32_t Vocabulary::add(const std::string& spelling, const Json& id, bool special) {
  const int32_t placed = place(spelling, id);
  is_special_[placed] = special;
  return added_[spelling] = placed;
}

std::optional<int32_t> Vocabulary::find_added_starting_with(std::string_view start) const {
  std::optional<int32_t> lowest;
  for (const auto& [spelling, id] : added_) {
    if (spelling.starts_with(start)) lowest = std::min(id, lowest.value_or(id));
  }
  return lowest;
}

int32_t Vocabulary::place(const std::string& spelling, const Json& id) {
  if (!id.is_number_unsigned() || id.get<size_t>() >= id_limit_) {
    throw th::InputError(fmt::format("the id of '{}' is not a number from 0 to {}",
                                     unicode::excerpt(spelling), id_limit_ - 1));
  }
  const auto index = id.get<size_t>();
  spellings_.resize(std::max(spellings_.size(), index + 1));
  is_special_.resize(spellings_.size());
  spellings_[index] = spelling;
  return static_cast<int32_t>(index);
}

}  // namespace huggingface
