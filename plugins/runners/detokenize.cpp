#include "runners/detokenize.hpp"

#include <algorithm>

#include "common/unicode.hpp"

namespace runners {
namespace {

using source_code::kNotFound;
using source_code::replace_all;
using source_code::Token;
using source_code::Tokens;

std::string plain_literal(std::string_view literal) {
  std::string text = replace_all(replace_all(literal, " ", ""), "▁", " ");
  return replace_all(replace_all(text, "STRNEWLINE", "\n"), "TABSYMBOL", "\t");
}

// Whether the space before token `i` must go, as in `f "..."` and `#include < vector >`.
bool is_glued(const Tokens& tokens, int i, bool in_include) {
  if (in_include) return true;
  return tokens.syntax() == Syntax::kPython && tokens[i].kind == Token::kLiteral &&
         tokens[i - 1].is_any_of({"b", "f", "r", "u", "rb", "br", "rf", "fr"});
}

}  // namespace

bool has_tokenized_markers(std::string_view code, Syntax syntax) {
  const std::string_view line = unicode::trimmed(code);
  if (line.find('\n') != kNotFound) return false;
  return line.find(" NEW_LINE") != kNotFound ||
         (syntax != Syntax::kPython && line.find(" ▁ ") != kNotFound);
}

std::string detokenized(std::string_view code, Syntax syntax) {
  const std::string_view line = unicode::trimmed(code);
  // Comments and directives run to the end of their line, so lines come first.
  const std::string lines = replace_all(replace_all(line, " ENDCOM", "\n"), " NEW_LINE", "\n");
  const Tokens tokens(lines, syntax);
  std::string plain;
  size_t level = 0;
  bool starts_line = true;
  bool in_include = false;
  for (int i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    starts_line |= token.starts_line;
    if (token.is_any_of({"INDENT", "DEDENT"})) {
      level = token == "INDENT" ? level + 1 : std::max<size_t>(level, 1) - 1;
      continue;
    }
    if (starts_line) {
      plain.append(plain.empty() ? "" : "\n").append(4 * level, ' ');
      starts_line = in_include = false;
    } else if (token.offset > tokens[i - 1].end() && !is_glued(tokens, i, in_include)) {
      plain += ' ';
    }
    in_include |= token.in_directive && token == "include";
    plain += token.kind == Token::kLiteral ? plain_literal(token.text) : std::string(token.text);
  }
  return plain + '\n';
}

}  // namespace runners
