#include "common/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <array>
#include <trainhost/error.hpp>

namespace common {
namespace {

std::string message_of(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// PCRE2's \s also matches U+180E, which Unicode no longer counts as white space.
std::string with_unicode_spaces(std::string_view pattern) {
  std::string rewritten;
  while (!pattern.empty()) {
    const std::string_view item = pattern.substr(0, pattern.starts_with('\\') ? 2 : 1);
    if (item == "\\s") {
      rewritten += "\\p{White_Space}";
    } else {
      rewritten += item == "\\S" ? "\\P{White_Space}" : item;
    }
    pattern.remove_prefix(item.size());
  }
  return rewritten;
}

pcre2_code* compile(std::string_view pattern, int& error) {
  const std::string rewritten = with_unicode_spaces(pattern);
  size_t offset = 0;
  return pcre2_compile(reinterpret_cast<PCRE2_SPTR>(rewritten.c_str()), rewritten.size(),
                       PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error,
                       &offset, nullptr);
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  int error = 0;
  pcre2_code* code = compile(pattern, error);
  if (code == nullptr) {
    throw th::InputError(fmt::format("the regular expression '{}' is invalid: {}",
                                     unicode::excerpt(pattern), message_of(error)));
  }
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  is_jit_compiled_ = pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0;
}

bool Regex::is_valid(std::string_view pattern) {
  int error = 0;
  return std::shared_ptr<pcre2_code>(compile(pattern, error), pcre2_code_free) != nullptr;
}

Regex Regex::literal(std::string_view text) {
  std::string pattern;
  for (const char32_t code : unicode::code_points(text)) {
    pattern += fmt::format("\\x{{{:X}}}", static_cast<uint32_t>(code));
  }
  return Regex(pattern);
}

std::string Regex::replace(std::string_view text, std::string_view replacement) const {
  std::string replaced;
  for_each_part(text, [&](std::string_view part, bool is_match) {
    replaced += is_match ? replacement : part;
  });
  return replaced;
}

std::optional<std::pair<size_t, size_t>> Regex::find(std::string_view text, size_t from) const {
  thread_local const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (text.empty()) text = "";  // PCRE2 takes no null pointer.
  const auto run = [&](auto matcher, uint32_t options) {
    return matcher(static_cast<const pcre2_code*>(code_.get()),
                   reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                   PCRE2_NO_UTF_CHECK | options, match.get(), nullptr);
  };
  int status = is_jit_compiled_ ? run(pcre2_jit_match, 0) : PCRE2_ERROR_JIT_STACKLIMIT;
  if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = run(pcre2_match, PCRE2_NO_JIT);
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status < 0) {
    throw th::InputError(fmt::format("a regular expression gave up on '{}': {}",
                                     unicode::excerpt(text.substr(from)), message_of(status)));
  }
  const size_t* offsets = pcre2_get_ovector_pointer(match.get());
  return std::pair(offsets[0], offsets[1]);
}

}  // namespace common
