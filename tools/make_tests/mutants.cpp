#include "tools/make_tests/mutants.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "common/source_code/functions.hpp"
#include "common/unicode.hpp"

namespace make_tests {
namespace {

using Spellings = std::vector<std::string_view>;

// Each operator or name is replaced by every other of its class.
const std::vector<Spellings>& classes_in(Syntax syntax) {
  const auto parsed = [](std::string_view own) {
    std::vector<Spellings> classes;
    for (const std::string_view list :
         {std::string_view("< <= > >= == !=, & | ^, &= |= ^=, << >>, <<= >>=, and or, "
                           "break continue, min max, floor ceil"),
          own}) {
      for (const std::string_view each : unicode::split(list, ',')) {
        classes.push_back(unicode::words(each));
      }
    }
    return classes;
  };
  static const std::vector<Spellings> kPython = parsed(
      "+ - * / // %, += -= *= /= //= %=, True False, any all, lower upper, islower isupper, "
      "startswith endswith, find rfind, strip lstrip rstrip");
  static const std::vector<Spellings> kCLike = parsed(
      "+ - * / %, += -= *= /= %=, && ||, true false, tolower toupper, islower isupper, "
      "min_element max_element, front back, toLowerCase toUpperCase, isLowerCase isUpperCase, "
      "startsWith endsWith, indexOf lastIndexOf");
  return syntax == Syntax::kPython ? kPython : kCLike;
}

// Longest first. The lexer gives these one character at a time.
constexpr std::array<std::string_view, 25> kLongOperators{
    ">>>=", "<<=", ">>=", "//=", "**=", ">>>", "<=", ">=", "!=", "&&", "||", "<<", ">>",
    "++",   "--",  "+=",  "-=",  "*=",  "/=",  "%=", "&=", "|=", "^=", "//", "**"};

bool is_keyword(const Token& token) {
  return token.is_any_of({"if",     "elif",    "else",  "for",    "while",    "do",      "switch",
                          "case",   "default", "try",   "catch",  "except",   "finally", "return",
                          "throw",  "raise",   "yield", "assert", "def",      "class",   "lambda",
                          "import", "from",    "with",  "global", "nonlocal", "pass",    "using",
                          "and",    "or",      "not",   "in",     "is",       "new"});
}

bool is_type_name(const Token& token) {
  return token.is_any_of({"auto", "const", "int", "long", "char", "bool", "double", "float",
                          "string", "size_t", "unsigned", "void"});
}

class Mutator {
 public:
  explicit Mutator(const Function& function)
      : tokens_(function.tokens()), is_python_(function.syntax() == Syntax::kPython) {}

  std::vector<Mutant> run() && {
    if (!is_python_) find_type_arguments();
    for (const source_code::Function& function : source_code::functions_in(tokens_)) {
      for (int i = function.body + 1; i < function.end;) {
        delete_statement(i);
        negate_condition(i);
        i = tokens_[i].in_directive ? i + 1 : mutate_token(i);
      }
    }
    return std::move(mutants_);
  }

 private:
  void add(size_t start, size_t end, std::string replacement) {
    mutants_.push_back({start, end - start, std::move(replacement)});
  }

  std::string_view text(size_t start, size_t end) const {
    return tokens_.code().substr(start, end - start);
  }

  // The index of the first token that starts at or after `offset`.
  int skip_to(int i, size_t offset) const {
    while (i < tokens_.size() && tokens_[i].offset < offset) ++i;
    return i;
  }

  int opener_of(int i) const {
    const int depth = tokens_[i].depth + (tokens_[i].is_any_of({")", "]", "}"}) ? 1 : 0);
    while (i >= 0 && (tokens_[i].depth >= depth || tokens_[i].is_any_of({")", "]", "}"}))) --i;
    return i;
  }

  // Finds the < and > that are brackets, and all that lies between them.
  void find_type_arguments() {
    for (int open = 0; open < tokens_.size(); ++open) {
      if (tokens_[open] != "<" || tokens_[open - 1].kind != Token::kName) continue;
      for (int i = open, nesting = 0; may_be_in_type(i); ++i) {
        nesting += static_cast<int>(tokens_[i] == "<") - static_cast<int>(tokens_[i] == ">");
        if (nesting > 0) continue;
        for (int inside = open; inside <= i; ++inside) type_arguments_.insert(inside);
        break;
      }
    }
  }

  bool may_be_in_type(int i) const {
    const Token& token = tokens_[i];
    if (token == "?") return tokens_[i - 1].is_any_of({"<", ","});
    if (token == "<") return tokens_[i - 1].kind == Token::kName;
    if (token == "[") return tokens_[i + 1] == "]";
    if (token == "]") return tokens_[i - 1] == "[";
    return (token.kind == Token::kName && !is_keyword(token)) || token.kind == Token::kNumber ||
           token.is_any_of({">", ",", "::", "."});
  }

  bool follows_operand(int i) const {
    const Token& before = tokens_[i - 1];
    if (before.kind == Token::kName) {
      return !is_keyword(before) && (is_python_ || !is_type_name(before));
    }
    const bool is_postfix = before.is_any_of({"+", "-"}) && tokens_[i - 2] == before.text;
    return before.kind != Token::kSymbol || before.is_any_of({")", "]"}) || is_postfix ||
           (is_python_ && before == "}");
  }

  // Returns the index of the next token to mutate.
  int mutate_token(int i) {
    const Token& token = tokens_[i];
    if (type_arguments_.contains(i)) return i + 1;
    if (token.kind == Token::kNumber) return mutate_number(i);
    if (token.kind == Token::kSymbol) return mutate_operator(i);
    if (token.kind == Token::kLiteral) {
      mutate_literal(token);
    } else {
      mutate_name(i);
    }
    return i + 1;
  }

  void replace_within_class(size_t start, std::string_view spelling) {
    for (const Spellings& others : classes_in(tokens_.syntax())) {
      if (std::ranges::count(others, spelling) == 0) continue;
      for (const std::string_view other : others) {
        if (other == spelling) continue;
        // The spaces keep `a+-b` from becoming `a--b`.
        const bool is_word = std::isalpha(static_cast<unsigned char>(other[0])) != 0;
        add(start, start + spelling.size(),
            is_word ? std::string(other) : fmt::format(" {} ", other));
      }
    }
  }

  int mutate_operator(int i) {
    const size_t start = tokens_[i].offset;
    const auto* const found = std::ranges::find_if(kLongOperators, [&](std::string_view each) {
      return tokens_.code().substr(start).starts_with(each);
    });
    const std::string_view spelling = found == kLongOperators.end() ? tokens_[i].text : *found;
    const size_t end = start + spelling.size();
    if (spelling == "++" || spelling == "--") {
      add(start, end, spelling == "++" ? "--" : "++");
    } else if (!follows_operand(i)) {
      if (spelling == "-" || spelling == "!" || spelling == "~") add(start, end, " ");
    } else if (spelling == "**") {
      add(start, end, "*");
    } else {
      replace_within_class(start, spelling);
    }
    return skip_to(i, end);
  }

  int mutate_number(int i) {
    const bool has_point = tokens_[i - 1] == "." && tokens_[i - 1].end() == tokens_[i].offset;
    const size_t start = tokens_[has_point ? i - 1 : i].offset;
    const bool has_exponent = !tokens_[i].text.starts_with("0x") &&
                              std::tolower(tokens_[i].text.back()) == 'e' &&
                              tokens_[i + 1].is_any_of({"+", "-"});
    const int last = has_exponent ? i + 2 : i;
    const size_t end = tokens_[last].end();
    const std::string_view number = text(start, end);
    add(start, end, fmt::format("({} + 1)", number));
    add(start, end, fmt::format("({} - 1)", number));
    const double value = std::strtod(std::string(number).c_str(), nullptr);
    if (value != 0 && value != 1) add(start, end, fmt::format("({} * 0)", number));
    return last + 1;
  }

  void mutate_literal(const Token& token) {
    const size_t quote = token.text.find_first_of("'\"");
    const size_t quotes = token.text.substr(quote, 3) == std::string(3, token.text[quote]) ? 3 : 1;
    const size_t start = token.offset + quote + quotes;
    const size_t end = token.end() - quotes;
    if (start > end) return;  // It is not closed.
    const std::string_view content = text(start, end);
    const bool is_char = !is_python_ && token.text[quote] == '\'';
    if (!is_char) add(start, end, content.empty() ? "x" : "");
    // The last letter or digit becomes its neighbour, unless it is part of an escape.
    for (size_t at = content.size(); at > 0; --at) {
      const char letter = content[at - 1];
      if (std::isalnum(static_cast<unsigned char>(letter)) == 0) continue;
      if (at > 1 && content[at - 2] == '\\') continue;
      const bool is_last = letter == 'z' || letter == 'Z' || letter == '9';
      add(start + at - 1, start + at,
          std::string(1, static_cast<char>(letter + (is_last ? -1 : 1))));
      return;
    }
    if (!content.empty()) add(start, end, "x");
  }

  void mutate_name(int i) {
    const Token& token = tokens_[i];
    const bool is_called = tokens_[i + 1] == "(";
    if (is_called ||
        token.is_any_of({"and", "or", "break", "continue", "true", "false", "True", "False"})) {
      replace_within_class(token.offset, token.text);
    }
    if (token == "not") {
      add(token.offset, token.end(), "");
    } else if (is_called && token.is_any_of({"abs", "fabs", "sqrt", "sorted", "reversed"})) {
      const int first = tokens_[i - 1].is_any_of({".", "::"}) ? i - 2 : i;
      add(tokens_[first].offset, token.end(), "");
    } else if (is_python_ && token == "is" && tokens_[i + 1] != "not") {
      add(token.offset, token.end(), "is not");
    } else if (is_python_ && token == "in" && tokens_[i - 1] != "not" && !is_in_of_for(i)) {
      add(token.offset, token.end(), "not in");
    }
  }

  bool is_in_of_for(int in) const {
    int i = in - 1;
    while (tokens_[i].is_any_of({",", "(", ")"}) ||
           (tokens_[i].kind == Token::kName && !is_keyword(tokens_[i]))) {
      --i;
    }
    return tokens_[i] == "for";
  }

  // A condition with a comparison has its opposite among the other mutants.
  void negate_condition(int i) {
    if (!tokens_[i].is_any_of({"if", "elif", "while"})) return;
    if (is_python_ && (!tokens_[i].starts_line || tokens_[i].depth > 0)) return;
    int end = is_python_ ? i : tokens_.closer_of(i + 1) + 1;
    while (is_python_ && end < tokens_.size() && (tokens_[end] != ":" || tokens_[end].depth > 0)) {
      ++end;
    }
    for (int j = i + 1; j < end; ++j) {
      if (tokens_[j].is_any_of({"<", ">", "==", "!", "not", "in", "is", "true", "True"})) return;
    }
    const size_t start = tokens_[i].end();
    const std::string_view condition = text(start, tokens_[end - 1].end());
    add(start, start + condition.size(),
        is_python_ ? fmt::format(" not ({})", condition) : fmt::format(" (!{})", condition));
  }

  bool starts_statement(int i) const {
    if (is_python_) return tokens_[i].starts_line && tokens_[i].depth == 0;
    if (tokens_[i - 1] == ")") {
      return tokens_[opener_of(i - 1) - 1].is_any_of({"if", "for", "while"});
    }
    return tokens_[i - 1].is_any_of({";", "{", "}", "else"}) && tokens_[opener_of(i)] == "{";
  }

  bool ends_statement(int i, int depth) const {
    if (is_python_) return starts_statement(i) && !tokens_[i].is_any_of({")", "]", "}"});
    return tokens_[i].depth < depth || (tokens_[i] == ";" && tokens_[i].depth == depth);
  }

  bool is_declaration(int i) const {
    while (tokens_[i + 1].is_any_of({"::", "."})) i += 2;
    return tokens_[i + 1].kind == Token::kName || type_arguments_.contains(i + 1) ||
           is_type_name(tokens_[i]) || (tokens_[i + 1] == "[" && tokens_[i + 2] == "]");
  }

  // Deletes an assignment, a call, a `break` or a `continue`.
  void delete_statement(int i) {
    const Token& first = tokens_[i];
    const bool is_simple =
        first.kind == Token::kName ? !is_keyword(first) : first.is_any_of({"+", "-"});
    if (!is_simple || !starts_statement(i) || (!is_python_ && is_declaration(i))) return;
    int end = i + 1;
    while (end < tokens_.size() && !ends_statement(end, first.depth)) ++end;
    if (is_python_ || tokens_[end] == ";") {
      add(first.offset, tokens_[end - 1].end(), is_python_ ? "pass" : "");
    }
  }

  Tokens tokens_;
  bool is_python_;
  std::set<int> type_arguments_;
  std::vector<Mutant> mutants_;
};

}  // namespace

std::vector<Mutant> mutants_of(const Function& function) { return Mutator(function).run(); }

}  // namespace make_tests
