#include "common/huggingface/oniguruma.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>

#include "common/huggingface/regex.hpp"

namespace huggingface {
namespace {

// Oniguruma's \w. Outside a class it also has Latin-1's superscripts and fractions.
constexpr std::string_view kWordInClass = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
constexpr std::string_view kWordAlone = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}²³¹¼½¾)";

class PatternTranslator {
 public:
  explicit PatternTranslator(std::string_view pattern) : rest_(pattern) {}

  std::string translate() {
    std::string translated;
    if (accept("(?i)")) {
      translated = "(?i)";
      caseless_depth_ = 0;
    }
    while (!rest_.empty()) {
      item_ = rest_;
      if (accept("\\")) {
        translated += escape();
      } else {
        if (caseless_depth_) check_case_folding();
        translated += in_class_ ? class_member() : syntax();
      }
    }
    return translated;
  }

 private:
  [[noreturn]] void refuse() const { unimplemented("form of regular expression", item_); }

  bool accept(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string take(size_t size) {
    if (size > rest_.size()) refuse();
    std::string taken(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return taken;
  }

  // Only Oniguruma folds one character into several, as in "ß" and the ligatures.
  void check_case_folding() const {
    const auto is_next = [&](const char* pair) { return boost::istarts_with(rest_, pair); };
    if (static_cast<unsigned char>(rest_[0]) >= 0x80 ||
        (!in_class_ && std::ranges::any_of(std::array{"ss", "st", "ff", "fi", "fl"}, is_next))) {
      refuse();
    }
  }

  std::string class_member() {
    if (rest_.starts_with('[') || rest_.starts_with("&&")) refuse();
    in_class_ = !rest_.starts_with(']');
    return take(1);
  }

  std::string syntax() {
    if (rest_.starts_with("[]") || rest_.starts_with("[^]")) refuse();
    if (rest_.starts_with('{')) return repeat();
    if (rest_.starts_with('(')) return group();
    if (rest_.starts_with(')') && depth_-- == caseless_depth_) caseless_depth_.reset();
    in_class_ = rest_.starts_with('[');
    return take(1);
  }

  std::string group() {
    ++depth_;
    if (rest_.starts_with("(?i:") && !caseless_depth_) caseless_depth_ = depth_;
    for (const char* opening : {"(?:", "(?i:", "(?=", "(?!", "(?<", "(?>"}) {
      if (accept(opening)) return opening;
    }
    if (rest_.starts_with("(?") || rest_.starts_with("(*")) refuse();
    return take(1);
  }

  // To Oniguruma, "{2}?" and "{2,3}+" are repeats of a repeat.
  std::string repeat() {
    const size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (end == std::string_view::npos || rest_[end] != '}') return '\\' + take(1);
    std::string counts = take(end + 1);
    const bool is_range = counts.find(',') != std::string::npos;
    if (rest_.starts_with('+') || (rest_.starts_with('?') && !is_range)) refuse();
    return counts;
  }

  std::string escape() {
    const char letter = take(1)[0];
    const auto is_among = [&](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    if (std::ispunct(static_cast<unsigned char>(letter)) != 0 || is_among(" tnrfaesSdDAzZ")) {
      return {'\\', letter};
    }
    if (caseless_depth_) refuse();
    if (is_among("pP")) return property(letter == 'P');
    if (is_among("wWbB")) return word_escape(letter);
    if (letter == 'v') return "\\x{B}";
    if (letter == 'u') return fmt::format("\\x{{{}}}", take(4));
    if (letter == 'x' && rest_.starts_with('{')) return "\\x" + take(rest_.find('}') + 1);
    // Above \x7F, Oniguruma means a byte of UTF-8.
    if (letter == 'x' && rest_.find_first_of("01234567") == 0) return "\\x";
    refuse();
  }

  std::string word_escape(char letter) const {
    if (in_class_ && letter != 'w') refuse();
    if (in_class_) return std::string(kWordInClass);
    if (letter == 'w') return fmt::format("[{}]", kWordAlone);
    if (letter == 'W') return fmt::format("[^{}]", kWordAlone);
    return fmt::format("(?{1}(?<=[{0}])(?![{0}])|(?<![{0}])(?=[{0}]))", kWordAlone,
                       letter == 'b' ? ':' : '!');
  }

  // To PCRE2, a script's bare name also covers what the script shares with others, such as "。".
  std::string property(bool is_negated) {
    if (!accept("{")) refuse();
    if (accept("^")) is_negated = !is_negated;
    const std::string name = take(rest_.find('}'));
    accept("}");
    const bool is_script = Regex::is_valid(fmt::format("\\p{{sc={}}}", name));
    return fmt::format("\\{}{{{}{}}}", is_negated ? 'P' : 'p', is_script ? "sc=" : "", name);
  }

  std::string_view rest_;
  // From the start of the item that is being read.
  std::string_view item_;
  bool in_class_ = false;
  // The number of open groups, and the depth of the outermost group that ignores case.
  int depth_ = 0;
  std::optional<int> caseless_depth_;
};

void translate_within(Json& part) {
  if (!part.is_structured()) return;
  if (member(part, "Regex").is_string()) {
    part["Regex"] = PatternTranslator(text_at(part, "Regex")).translate();
  }
  for (Json& inner : part) translate_within(inner);
}

}  // namespace

void translate_patterns(Json& pipeline) {
  for (const char* part : {"normalizer", "pre_tokenizer", "decoder"}) {
    translate_within(pipeline[part]);
  }
}

}  // namespace huggingface
