#include "common/huggingface/languages.hpp"

#include <fmt/format.h>
#include <unicode/uloc.h>

#include "common/unicode.hpp"

namespace huggingface {
namespace {

constexpr std::string_view kM2m100Codes =
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu "
    "ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms "
    "my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur "
    "uz vi wo xh yi yo zh zu";
constexpr std::string_view kWmt21Codes = "en ha is ja cs ru zh de";

}  // namespace

std::vector<std::string> m2m100_language_tokens(std::string_view set) {
  if (set != "m2m100" && set != "wmt21") unimplemented("set of language_codes", set);
  std::vector<std::string> tokens;
  for (const std::string_view code : unicode::words(set == "m2m100" ? kM2m100Codes : kWmt21Codes)) {
    tokens.push_back(fmt::format("__{}__", code));
  }
  return tokens;
}

std::string language_code_in(std::string_view token) {
  return std::string(token.starts_with("__") ? token.substr(2, token.size() - 4) : token);
}

std::optional<int32_t> find_language_token(const Vocabulary& vocabulary, const std::string& code) {
  for (const std::string& spelling : {fmt::format("__{}__", code), code}) {
    const std::optional<int32_t> id = vocabulary.find_added(spelling);
    if (id && vocabulary.is_special(*id)) return id;
  }
  if (code.size() != 2) return std::nullopt;
  const std::string_view longer = uloc_getISO3Language(code.c_str());
  return longer.empty() ? std::nullopt
                        : vocabulary.find_added_starting_with(fmt::format("{}_", longer));
}

}  // namespace huggingface
