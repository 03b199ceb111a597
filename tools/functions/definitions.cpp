#include "tools/functions/definitions.hpp"

#include <algorithm>

#include "common/unicode.hpp"

namespace trainhost {
namespace {

using source_code::Syntax;
using source_code::Token;
using source_code::Tokens;

// A definition, as indices of tokens.
struct Extent {
  int first;
  int end;
  int docstring = -1;
};

bool starts_python_statement(const Token& token) {
  return token.starts_line && token.depth == 0 && !token.is_any_of({")", "]", "}"});
}

std::vector<Extent> python_extents(const Tokens& tokens) {
  std::vector<Extent> extents;
  for (int first = 0; first < tokens.size(); ++first) {
    const int keyword = tokens[first] == "async" ? first + 1 : first;
    if (!starts_python_statement(tokens[first]) || tokens[keyword] != "def") continue;
    const auto is_outside = [&](int i) {
      return i >= tokens.size() || (starts_python_statement(tokens[i]) &&
                                    tokens.indent_of(i).size() <= tokens.indent_of(first).size());
    };
    int end = first + 1;
    while (!is_outside(end)) ++end;
    int body = first + 1;
    while (body < end && (tokens[body - 1] != ":" || tokens[body - 1].depth > 0)) ++body;
    // A docstring stays if it is the whole body.
    const bool has_docstring = tokens[body].kind == Token::kLiteral && body + 1 < end &&
                               starts_python_statement(tokens[body + 1]);
    if (body < end) extents.push_back({first, end, has_docstring ? body : -1});
    first = end - 1;
  }
  return extents;
}

// Whether the tokens before a brace have a result's type, a name and parameters.
bool is_function_head(const Tokens& tokens, int first, int brace) {
  for (int i = first, open_angles = 0; i < brace; ++i) {
    const Token& token = tokens[i];
    if (token.depth != tokens[brace].depth) continue;
    open_angles += static_cast<int>(token == "<") - static_cast<int>(token == ">");
    if (open_angles > 0 || token.is_any_of({"__attribute__", "decltype", "alignas"})) continue;
    if (token == "operator") return true;
    if (token.is_any_of({"=", "record", "new"})) return false;
    if (token.kind != Token::kName || tokens[i + 1] != "(" || tokens[i - 1] == "@") continue;
    while (tokens[i - 1] == "::") i -= 2;
    return i > first && !tokens[i - 1].is_any_of({"public", "protected", "private", "explicit",
                                                  "class", "struct", ",", "~"});
  }
  return false;
}

bool opens_scope(const Tokens& tokens, int first, int brace) {
  return std::ranges::any_of(
      tokens.begin() + first, tokens.begin() + brace, [](const Token& token) {
        return token.is_any_of(
            {"namespace", "extern", "class", "struct", "interface", "enum", "record"});
      });
}

// Looks into namespaces and classes, and passes over all other brackets.
std::vector<Extent> braced_extents(const Tokens& tokens) {
  std::vector<Extent> extents;
  for (int i = 0, first = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    const bool ends_label =
        token == ":" && tokens[i - 1].is_any_of({"public", "protected", "private"});
    if (token.in_directive || ends_label || token.is_any_of({";", "}"})) {
      first = i + 1;
    } else if (token.is_any_of({"(", "["})) {
      i = tokens.closer_of(i);
    } else if (token == "{") {
      const int closer = tokens.closer_of(i);
      const bool is_function = is_function_head(tokens, first, i);
      if (is_function && closer < tokens.size()) extents.push_back({first, closer + 1});
      if (is_function || !opens_scope(tokens, first, i)) i = closer;
      first = i + 1;
    }
  }
  return extents;
}

// What lies between two tokens, without its comments and the function's own indentation.
std::string tidied_gap(std::string_view gap, std::string_view margin) {
  const std::vector<std::string_view> lines = unicode::split(gap, '\n');
  if (lines.size() == 1) return std::string(unicode::trimmed(gap).empty() ? gap : " ");
  std::string tidied = unicode::trimmed(lines[0]) == "\\" ? " \\\n" : "\n";
  const auto is_empty = [](std::string_view line) { return unicode::trimmed(line).empty(); };
  if (std::ranges::any_of(lines.begin() + 1, lines.end() - 1, is_empty)) tidied += '\n';
  std::string_view indent = lines.back().substr(0, lines.back().find_first_not_of(" \t"));
  if (indent.starts_with(margin)) indent.remove_prefix(margin.size());
  return tidied.append(indent);
}

std::string text_of(const Tokens& tokens, Extent extent) {
  const std::string_view margin = tokens.indent_of(extent.first);
  std::string text(tokens[extent.first].text);
  for (int i = extent.first + 1; i < extent.end; ++i) {
    if (i == extent.docstring) continue;
    const size_t start = i - 1 == extent.docstring
                             ? source_code::line_start(tokens.code(), tokens[i].offset) - 1
                             : tokens[i - 1].end();
    text += tidied_gap(tokens.code().substr(start, tokens[i].offset - start), margin);
    text += tokens[i].text;
  }
  return text;
}

}  // namespace

std::vector<Definition> definitions_in(const Tokens& tokens) {
  std::vector<Definition> definitions;
  size_t line = 1;
  size_t counted = 0;
  for (const Extent extent :
       tokens.syntax() == Syntax::kPython ? python_extents(tokens) : braced_extents(tokens)) {
    const size_t start = tokens[extent.first].offset;
    line += std::ranges::count(tokens.code().substr(counted, start - counted), '\n');
    counted = start;
    definitions.push_back({line, text_of(tokens, extent)});
  }
  return definitions;
}

}  // namespace trainhost
