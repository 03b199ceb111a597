#include "jinja/lexer.hpp"

#include <algorithm>
#include <charconv>

#include "jinja/strings.hpp"

namespace jinja {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_name(char letter) {
  return letter == '_' || std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

// Jinja reads every kind of line break as "\n", and drops the last one.
std::string with_plain_line_breaks(std::string_view source) {
  std::string plain;
  for (size_t at = 0; at < source.size(); ++at) {
    if (!source.substr(at).starts_with("\r\n")) plain += source[at] == '\r' ? '\n' : source[at];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

std::string_view without_trailing_space(std::string_view text) {
  return text.substr(0, strip(text_of(text), Side::kRight).bytes.size());
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(with_plain_line_breaks(source)) {}

  std::vector<Token> run() {
    while (!rest().empty()) {
      read_text();
      if (take("{#")) {
        skip_comment();
      } else if (take("{{")) {
        read_tag("{{", "}}");
      } else if (take("{%")) {
        read_tag("{%", "%}");
      }
    }
    add(Token::Kind::kEnd, "");
    return std::move(tokens_);
  }

 private:
  std::string_view rest() const { return std::string_view(source_).substr(at_); }
  char peek(size_t ahead = 0) const { return ahead < rest().size() ? rest()[ahead] : '\0'; }

  std::string_view advance(size_t count) {
    const std::string_view passed = rest().substr(0, count);
    line_ += static_cast<int>(std::ranges::count(passed, '\n'));
    at_ += passed.size();
    return passed;
  }

  bool take(std::string_view prefix) {
    return rest().starts_with(prefix) && !advance(prefix.size()).empty();
  }

  void add(Token::Kind kind, std::string_view text) {
    tokens_.push_back({kind, std::string(text), line_});
  }

  [[noreturn]] void refuse(std::string_view cause) const { fail("line {}: {}", line_, cause); }

  void skip_space() {
    while (!rest().empty() && is_space(character_at(rest(), 0).code)) {
      advance(character_at(rest(), 0).end);
    }
  }

  // Up to the next tag, less the white space that the tag strips.
  void read_text() {
    const bool starts_line = at_ == 0 || source_[at_ - 1] == '\n';
    size_t size = 0;
    const auto opens_tag = [&] {
      return peek(size) == '{' && std::string_view("{%#").find(peek(size + 1)) != std::string::npos;
    };
    while (size < rest().size() && !opens_tag()) ++size;
    std::string_view text = advance(size);
    if (peek(2) == '-') {
      text = without_trailing_space(text);
    } else if (!rest().empty() && peek(1) != '{' && peek(2) != '+') {
      const size_t line = text.rfind('\n') + 1;
      if ((line > 0 || starts_line) && without_trailing_space(text.substr(line)).empty()) {
        text = text.substr(0, line);
      }
    }
    if (!text.empty()) add(Token::Kind::kText, text);
  }

  void skip_sign() { advance(peek() == '-' || peek() == '+' ? 1 : 0); }

  // Takes the tag's end, with the white space that it strips.
  bool take_end(const std::string& end) {
    const bool is_block = end != "}}";
    if (take("-" + end)) {
      skip_space();
    } else if (take(end)) {
      if (is_block) take("\n");
    } else {
      return is_block && take("+" + end);
    }
    return true;
  }

  void skip_comment() {
    skip_sign();
    while (!take_end("#}")) {
      if (advance(1).empty()) refuse("a comment is not closed");
    }
  }

  void read_tag(const char* start, const char* end) {
    skip_sign();
    add(Token::Kind::kSymbol, start);
    // Within brackets, "}}" closes two dicts and not the tag.
    int brackets = 0;
    for (skip_space(); brackets > 0 || !take_end(end); skip_space()) {
      if (rest().empty()) refuse(fmt::format("'{}' is not closed", start));
      brackets += std::string_view("([{").find(peek()) != std::string::npos ? 1 : 0;
      brackets -= std::string_view(")]}").find(peek()) != std::string::npos ? 1 : 0;
      read_token();
    }
    add(Token::Kind::kSymbol, end);
  }

  void read_token() {
    if (is_digit(peek())) {
      read_number();
    } else if (peek() == '"' || peek() == '\'') {
      read_string();
    } else if (is_in_name(peek())) {
      add(Token::Kind::kName,
          advance(std::ranges::find_if_not(rest(), is_in_name) - rest().begin()));
    } else {
      read_symbol();
    }
  }

  void read_symbol() {
    constexpr std::array<std::string_view, 6> kPairs{"//", "**", "==", "!=", "<=", ">="};
    const bool is_pair = std::ranges::count(kPairs, rest().substr(0, 2)) > 0;
    if (!is_pair && std::string_view("+-*/%~()[]{}<>=.:|,").find(peek()) == std::string::npos) {
      refuse(fmt::format("unexpected {:?}", rest().substr(0, character_at(rest(), 0).end)));
    }
    add(Token::Kind::kSymbol, advance(is_pair ? 2 : 1));
  }

  void read_number() {
    size_t size = 0;
    // Takes a prefix of this size and the digits after it, if there are any.
    const auto take_digits = [&](size_t prefix) {
      if (!is_digit(peek(size + prefix))) return;
      for (size += prefix; is_digit(peek(size));) ++size;
    };
    take_digits(0);
    const size_t whole = size;
    // In "rows.0.1", the numbers are indexes.
    if (source_[at_ - 1] != '.') {
      if (peek(size) == '.') take_digits(1);
      const bool is_signed = peek(size + 1) == '-' || peek(size + 1) == '+';
      if (peek(size) == 'e' || peek(size) == 'E') take_digits(is_signed ? 2 : 1);
    }
    add(size == whole ? Token::Kind::kInteger : Token::Kind::kFloat, advance(size));
  }

  void read_string() {
    const std::string quote(advance(1));
    std::string text;
    while (!take(quote)) {
      if (rest().empty()) refuse("a string is not closed");
      text += take("\\") ? read_escape() : std::string(advance(1));
    }
    add(Token::Kind::kString, text);
  }

  // What follows a backslash, as Python reads it.
  std::string read_escape() {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (take("\n")) return "";
    if (const size_t found = kLetters.find(peek()); found < kLetters.size()) {
      advance(1);
      return {kMeanings[found]};
    }
    if (take("x")) return read_code(2, 16);
    if (take("u")) return read_code(4, 16);
    if (take("U")) return read_code(8, 16);
    if (peek() == 'N') refuse("the escape \\N is not implemented");
    const std::string_view start = rest().substr(0, 3);
    const size_t octal = std::min(start.find_first_not_of("01234567"), start.size());
    return octal > 0 ? read_code(octal, 8) : "\\";
  }

  std::string read_code(size_t digits, int base) {
    const std::string_view text = advance(digits);
    uint32_t code = 0;
    const auto read = std::from_chars(text.data(), text.data() + text.size(), code, base);
    if (std::cmp_not_equal(read.ptr - text.data(), digits) || code > 0x10FFFF ||
        (code >= 0xD800 && code <= 0xDFFF)) {
      refuse("a string has a bad escape");
    }
    return to_utf8(static_cast<int32_t>(code));
  }

  std::string source_;
  size_t at_ = 0;
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) { return Lexer(source).run(); }

}  // namespace jinja
