// Regular expressions in PCRE2's dialect.
#pragma once

#include <memory>
#include <optional>

#include "common/unicode.hpp"

namespace common {

// The texts must be valid UTF-8. Any thread.
class Regex {
 public:
  explicit Regex(std::string_view pattern);
  static bool is_valid(std::string_view pattern);
  static Regex literal(std::string_view text);

  bool occurs_in(std::string_view text) const { return find(text, 0).has_value(); }

  // Calls `visit(part, is_match)` for the matches and for what lies between them, in order.
  template <class Visit>
  void for_each_part(std::string_view text, Visit visit) const {
    if (text.empty()) return;
    size_t done = 0;
    for (size_t from = 0; const auto match = find(text, from);) {
      const auto [start, end] = *match;
      if (start > done) visit(text.substr(done, start - done), false);
      if (end > done || from == 0) visit(text.substr(start, end - start), true);
      from = done = end;
      if (end == text.size()) break;
      if (start == end) from += unicode::first_character(text.substr(end)).bytes.size();
    }
    if (done < text.size()) visit(text.substr(done), false);
  }

  std::string replace(std::string_view text, std::string_view replacement) const;

 private:
  std::optional<std::pair<size_t, size_t>> find(std::string_view text, size_t from) const;

  std::shared_ptr<void> code_;
  bool is_jit_compiled_ = false;
};

}  // namespace common
