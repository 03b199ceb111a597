// Tokens by id and by spelling.
#pragma once

#include <optional>
#include <unordered_map>

#include "common/huggingface/json.hpp"

namespace huggingface {

class Vocabulary {
 public:
  // `tokens` is an object of ids by spelling, or Unigram's list of [spelling, score].
  explicit Vocabulary(const Json& tokens);

  // Registers an added token, which need not be in the model's vocabulary. Returns its id.
  int32_t add(const std::string& spelling, const Json& id, bool special);

  int32_t size() const { return static_cast<int32_t>(spellings_.size()); }
  // Returns `id` if it is a number below size(), and else nothing.
  std::optional<int32_t> checked(const Json& id) const {
    if (!id.is_number_unsigned() || id.get<size_t>() >= spellings_.size()) return std::nullopt;
    return id.get<int32_t>();
  }
  // Empty for an id that no token has.
  const std::string& spell(int32_t id) const { return spellings_.at(id); }
  bool is_special(int32_t id) const { return is_special_[id]; }
  // The bytes of the model's longest token.
  size_t longest() const { return longest_; }

  // Looks among the model's own tokens, without the added ones.
  std::optional<int32_t> find(std::string_view spelling) const { return find_in(ids_, spelling); }
  // Like `find`, but without the special tokens, which plain text must not be encoded as.
  std::optional<int32_t> find_plain(std::string_view spelling) const {
    const std::optional<int32_t> id = find(spelling);
    return id && is_special_[*id] ? std::nullopt : id;
  }
  std::optional<int32_t> find_added(std::string_view spelling) const {
    return find_in(added_, spelling);
  }
  // Of several, the one with the lowest id.
  std::optional<int32_t> find_added_starting_with(std::string_view start) const;
  std::optional<int32_t> find_any(std::string_view spelling) const {
    const std::optional<int32_t> added = find_added(spelling);
    return added ? added : find(spelling);
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Ids = std::unordered_map<std::string, int32_t, Hash, std::equal_to<>>;

  static std::optional<int32_t> find_in(const Ids& ids, std::string_view spelling) {
    const auto found = ids.find(spelling);
    return found == ids.end() ? std::nullopt : std::optional(found->second);
  }

  int32_t place(const std::string& spelling, const Json& id);

  Ids ids_;
  Ids added_;
  std::vector<std::string> spellings_;
  std::vector<bool> is_special_;
  size_t id_limit_;
  size_t longest_ = 0;
};

}  // namespace huggingface
