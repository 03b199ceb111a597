#include "common/source_code/lexer.hpp"

#include <algorithm>
#include <utility>

namespace source_code {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_of_name(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || is_digit(letter) ||
         letter == '_' || static_cast<unsigned char>(letter) >= 0x80;
}

bool is_literal_prefix(std::string_view name, Syntax syntax) {
  if (syntax == Syntax::kPython) {
    return name.size() <= 2 && name.find_first_not_of("bBfFrRuU") == kNotFound;
  }
  return syntax == Syntax::kCpp && name.size() <= 3 && name.find_first_not_of("LuU8R") == kNotFound;
}

}  // namespace

Syntax syntax_of(std::string_view language) {
  const std::string_view base = language.substr(0, language.find('_'));
  if (base == "python") return Syntax::kPython;
  if (base == "cpp") return Syntax::kCpp;
  return base == "java" ? Syntax::kJava : Syntax::kOther;
}

bool Token::is_any_of(std::initializer_list<std::string_view> texts) const {
  return std::ranges::find(texts, text) != texts.end();
}

Tokens::Tokens(std::string_view code, Syntax syntax) : code_(code), syntax_(syntax) {
  const bool is_python = syntax == Syntax::kPython;
  bool starts_line = true;
  bool in_directive = false;
  for (size_t at = 0; at < code.size();) {
    const std::string_view rest = code.substr(at);
    if (rest.starts_with("\\\n")) {
      at += 2;
    } else if (rest[0] == '\n') {
      starts_line = true;
      in_directive = false;
      ++at;
    } else if (static_cast<unsigned char>(rest[0]) <= ' ') {
      ++at;
    } else if (rest.starts_with(is_python ? "#" : "//")) {
      at = std::min(code.find('\n', at), code.size());
    } else if (!is_python && rest.starts_with("/*")) {
      at = skip_past(at + 2, "*/");
    } else {
      Token token = token_at(at);
      in_directive |= syntax == Syntax::kCpp && starts_line && token == "#";
      if (!in_directive && token.is_any_of({")", "]", "}"})) --depth_;
      lowest_depth_ = std::min(lowest_depth_, depth_);
      token.depth = depth_;
      token.starts_line = std::exchange(starts_line, false);
      token.in_directive = in_directive;
      if (!in_directive && token.is_any_of({"(", "[", "{"})) ++depth_;
      tokens_.push_back(token);
      at = token.end();
    }
  }
}

size_t Tokens::skip_past(size_t from, std::string_view closer) {
  const size_t found = code_.find(closer, from);
  is_unfinished_ |= found == kNotFound;
  return found == kNotFound ? code_.size() : found + closer.size();
}

size_t Tokens::end_of_literal(size_t quote, bool is_raw) {
  if (is_raw) {
    const std::string_view tag = code_.substr(quote + 1, code_.find('(', quote) - quote - 1);
    return skip_past(quote + 1, std::string(")").append(tag).append("\""));
  }
  const bool is_long =
      syntax_ != Syntax::kCpp && code_.substr(quote, 3) == std::string(3, code_[quote]);
  const std::string_view closer = code_.substr(quote, is_long ? 3 : 1);
  for (size_t at = quote + closer.size(); at < code_.size(); at += code_[at] == '\\' ? 2 : 1) {
    if (code_.substr(at).starts_with(closer)) return at + closer.size();
    if (!is_long && code_[at] == '\n') break;
  }
  is_unfinished_ = true;
  return quote + 1;
}

Token Tokens::token_at(size_t start) {
  const auto token = [&](Token::Kind kind, size_t end) {
    return Token{kind, code_.substr(start, end - start), start};
  };
  const auto is_at = [&](size_t at, std::string_view letters) {
    return at < code_.size() && letters.find(code_[at]) != kNotFound;
  };
  const bool is_number = is_digit(code_[start]);
  const std::string_view in_number = syntax_ == Syntax::kCpp ? ".'" : ".";
  size_t end = start;
  while (end < code_.size() && (is_of_name(code_[end]) || (is_number && is_at(end, in_number)))) {
    ++end;
  }
  const std::string_view word = code_.substr(start, end - start);
  if (is_number) return token(Token::kNumber, end);
  if (is_at(end, "'\"") && (word.empty() || is_literal_prefix(word, syntax_))) {
    const bool is_raw = syntax_ == Syntax::kCpp && word.ends_with('R');
    return token(Token::kLiteral, end_of_literal(end, is_raw));
  }
  if (!word.empty()) return token(Token::kName, end);
  const std::string_view pair = code_.substr(start, 2);
  return token(Token::kSymbol, start + (pair == "::" || pair == "->" || pair == "==" ? 2 : 1));
}

const Token& Tokens::operator[](int index) const {
  static constexpr Token kNone;
  return index >= 0 && index < size() ? tokens_[index] : kNone;
}

bool Tokens::mentions(std::string_view name) const {
  return std::ranges::any_of(tokens_, [&](const Token& token) { return token == name; });
}

int Tokens::closer_of(int index) const {
  int closer = index + 1;
  while (closer < size() && tokens_[closer].depth > tokens_[index].depth) ++closer;
  return std::min(closer, size());
}

std::string_view Tokens::indent_of(int index) const {
  const std::string_view line = code_.substr(line_start(code_, (*this)[index].offset));
  return line.substr(0, line.find_first_not_of(" \t"));
}

size_t line_start(std::string_view text, size_t offset) {
  return text.substr(0, offset).rfind('\n') + 1;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (size_t found = 0; (found = text.find(from)) != kNotFound;) {
    replaced.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  return replaced.append(text);
}

std::string dedent(std::string_view text, std::string_view indent) {
  const std::string lines = std::string("\n").append(text);
  return replace_all(lines, std::string("\n").append(indent), "\n").substr(1);
}

}  // namespace source_code
