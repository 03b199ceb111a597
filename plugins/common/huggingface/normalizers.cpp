#include "common/huggingface/normalizers.hpp"

#include <map>

#include "common/huggingface/characters.hpp"
#include "common/huggingface/charsmap.hpp"
#include "common/huggingface/regex.hpp"

namespace huggingface {
namespace {

constexpr int kDecomposed = UTF8PROC_STABLE | UTF8PROC_DECOMPOSE;
constexpr int kComposed = UTF8PROC_STABLE | UTF8PROC_COMPOSE;

bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

// `rewrite(code, output)` appends what a character becomes.
template <class Rewrite>
Normalizer by_character(Rewrite rewrite) {
  return [rewrite](std::string_view text, bool /*continues*/) {
    std::string output;
    output.reserve(text.size());
    unicode::for_each_character(
        text, [&](const unicode::Character& character) { rewrite(character.code, output); });
    return output;
  };
}

// Unicode normalisation. No normal form changes ASCII or joins it to the preceding character, so
// only the runs of other characters go through utf8proc.
Normalizer normal_form(int options) {
  return [options](std::string_view text, bool /*continues*/) {
    std::string output;
    for (const auto* done = text.begin(); done != text.end();) {
      const auto* start = std::find_if_not(done, text.end(), is_ascii);
      const auto* end = std::find_if(start, text.end(), is_ascii);
      if (start == end) return output.append(done, end);
      if (start != done) --start;
      utf8proc_uint8_t* mapped = nullptr;
      const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(start), end - start,
                                     &mapped, static_cast<utf8proc_option_t>(options));
      if (size < 0) throw std::runtime_error(utf8proc_errmsg(size));
      const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
      output.append(done, start).append(reinterpret_cast<const char*>(mapped), size);
      done = end;
    }
    return output;
  };
}

Normalizer lowercase() {
  return by_character([](char32_t code, std::string& output) {
    if (code < 0x80) {
      output += static_cast<char>(code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code);
    } else if (code == U'\u0130') {
      output += "i\u0307";
    } else {
      unicode::append(output, utf8proc_tolower(static_cast<int32_t>(code)));
    }
  });
}

template <utf8proc_category_t... Marks>
Normalizer without() {
  return by_character([](char32_t code, std::string& output) {
    if (code < 0x80 || !is_among(code, {Marks...})) unicode::append(output, code);
  });
}

bool is_ideograph(char32_t code) {
  // The library's ranges, whose 0x2B920 is not quite Unicode's.
  constexpr std::pair<char32_t, char32_t> ranges[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(
      ranges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

bool is_control(char32_t code) {
  if (code == '\t' || code == '\n' || code == '\r') return false;
  return code == unicode::kReplacement ||
         is_among(code, {UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CF, UTF8PROC_CATEGORY_CO});
}

void add_bert(const Json& step, std::vector<Normalizer>& steps) {
  const bool cleans = setting(step, "clean_text", true);
  const bool parts_ideographs = setting(step, "handle_chinese_chars", true);
  steps.push_back(by_character([=](char32_t code, std::string& output) {
    if (code >= ' ' && code <= '~') {
      output += static_cast<char>(code);
    } else if (parts_ideographs && is_ideograph(code)) {
      unicode::append(output += ' ', code);
      output += ' ';
    } else if (!cleans || !is_control(code)) {
      unicode::append(output, cleans && is_whitespace(code) ? ' ' : code);
    }
  }));
  const bool lowers = setting(step, "lowercase", true);
  if (setting(step, "strip_accents", lowers)) {
    steps.push_back(normal_form(kDecomposed));
    steps.push_back(without<UTF8PROC_CATEGORY_MN>());
  }
  if (lowers) steps.push_back(lowercase());
}

Normalizer make_step(const std::string& type, const Json& step) {
  const std::map<std::string, int> forms{{"NFC", kComposed},
                                         {"NFD", kDecomposed},
                                         {"NFKC", kComposed | UTF8PROC_COMPAT},
                                         {"NFKD", kDecomposed | UTF8PROC_COMPAT}};
  if (forms.contains(type)) return normal_form(forms.at(type));
  if (type == "Lowercase") return lowercase();
  if (type == "StripAccents") {
    return without<UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_MC, UTF8PROC_CATEGORY_ME>();
  }
  if (type == "Strip") {
    return [left = setting(step, "strip_left", true), right = setting(step, "strip_right", true)](
               std::string_view text, bool continues) {
      if (left && !continues) text = strip_left(text);
      return std::string(right ? strip_right(text) : text);
    };
  }
  if (type == "Prepend") {
    return [prefix = text_at(step, "prepend")](std::string_view text, bool continues) {
      return std::string(continues || text.empty() ? "" : prefix).append(text);
    };
  }
  if (type == "Replace") {
    return
        [pattern = pattern_of(step), content = text_at(step, "content")](
            std::string_view text, bool /*continues*/) { return pattern.replace(text, content); };
  }
  if (type == "Precompiled") {
    return [map = Charsmap(text_at(step, "precompiled_charsmap"))](
               std::string_view text, bool /*continues*/) { return map.apply(text); };
  }
  unimplemented("normalizer", type);
}

}  // namespace

Normalizer make_normalizer(const Json& config) {
  std::vector<Normalizer> steps;
  for (const Json* step : steps_of(config, "normalizers")) {
    const std::string type = text_at(*step, "type");
    if (type == "BertNormalizer") {
      add_bert(*step, steps);
    } else {
      steps.push_back(make_step(type, *step));
    }
  }
  if (steps.empty()) return {};
  return [steps = std::move(steps)](std::string_view text, bool continues) {
    std::string output;
    for (const Normalizer& step : steps) text = output = step(text, continues);
    return output;
  };
}

}  // namespace huggingface
