#include "common/source_code/functions.hpp"

#include <algorithm>

namespace source_code {
namespace {

std::vector<Function> python_functions(const Tokens& tokens) {
  const auto starts_statement = [&](int i) {
    return tokens[i].starts_line && tokens[i].depth == 0 && tokens.indent_of(i).empty() &&
           !tokens[i].is_any_of({")", "]", "}"});
  };
  std::vector<Function> functions;
  for (int i = 0; i < tokens.size(); ++i) {
    const int name = i + (tokens[i] == "async" ? 2 : 1);
    if (!starts_statement(i) || tokens[name - 1] != "def" || tokens[name].kind != Token::kName) {
      continue;
    }
    int body = name;
    while (body < tokens.size() && (tokens[body] != ":" || tokens[body].depth > 0)) ++body;
    int end = body;
    while (end < tokens.size() && !starts_statement(end)) ++end;
    functions.push_back({i, name, body, end});
  }
  return functions;
}

// The index of the name in the declaration from `first` to `brace`, or -1 if it declares no
// function.
int declared_function(const Tokens& tokens, int first, int brace) {
  int name = -1;
  for (int i = first; i < brace; ++i) {
    if (tokens[i].depth != tokens[brace].depth) continue;
    if (tokens[i].is_any_of({"=", "operator", "record"})) return -1;
    const bool is_named = tokens[i].kind == Token::kName && tokens[i + 1] == "(" &&
                          !tokens[i - 1].is_any_of({"@", "::", ".", "<", ","}) &&
                          !tokens[i].is_any_of({"if", "for", "while", "switch", "catch", "try",
                                                "synchronized", "decltype", "__attribute__"});
    if (is_named && name < 0) name = i;
  }
  return name;
}

// How many arguments or parameters the bracket at `open` holds, counting commas inside <> too.
int count_items(const Tokens& tokens, int open) {
  const int close = tokens.closer_of(open);
  int count = close > open + 1 ? 1 : 0;
  for (int i = open + 1; i < close; ++i) {
    count += tokens[i] == "," && tokens[i].depth == tokens[open].depth + 1 ? 1 : 0;
  }
  return count;
}

// Decides which of the tokens with a function's name really refer to that function.
class Uses {
 public:
  Uses(const Tokens& tokens, std::string_view name) : tokens_(tokens) {
    for (const Function& function : functions_in(tokens)) {
      if (tokens[function.name] != name) continue;
      most_parameters_ = std::max(most_parameters_, count_items(tokens, function.name + 1));
      for (int i = function.name; i < function.body; ++i) is_variadic_ |= tokens[i] == ".";
    }
    for (int i = 0; i < tokens.size(); ++i) is_also_member_ |= tokens[i] == name && is_member(i);
  }

  bool includes(int i) const {
    switch (tokens_.syntax()) {
      case Syntax::kPython:
        return !is_member(i) && !is_keyword_argument(i);
      case Syntax::kJava:
        return includes_in_java(i);
      case Syntax::kCpp:
        return !is_member(i) && !is_library_overload(i) && !(is_also_member_ && is_in_class(i)) &&
               !is_in_include(i);
      default:
        return !is_member(i);
    }
  }

 private:
  bool is_member(int i) const {
    const Token& owner = tokens_[i - 2];
    if (tokens_[i - 1] == "::")
      return owner == ">" || (owner.kind == Token::kName && owner != "return");
    return tokens_[i - 1].is_any_of({".", "->"});
  }

  int opener_of(int i) const {
    int opener = i;
    while (opener >= 0 && tokens_[opener].depth >= tokens_[i].depth) --opener;
    return opener;
  }

  bool is_keyword_argument(int i) const {
    return tokens_[i + 1] == "=" && tokens_[i].depth > 0 && tokens_[opener_of(i) - 2] != "def";
  }

  // In Java, a method and a variable may have the same name.
  bool includes_in_java(int i) const {
    if (tokens_[i - 1].is_any_of({".", "::"})) {
      return tokens_[i - 2] == "this" && (tokens_[i - 1] == "::" || tokens_[i + 1] == "(");
    }
    if (tokens_[i + 1] != "(" || tokens_[i - 1] == "new") return false;
    const bool is_inner_method =
        tokens_[i].depth > 0 && tokens_[tokens_.closer_of(i + 1) + 1] == "{";
    return !is_inner_method;
  }

  // Whether a call has more arguments than the function takes, as when max(list) calls std::max(a,
  // b).
  bool is_library_overload(int i) const {
    return most_parameters_ >= 0 && !is_variadic_ && tokens_[i + 1] == "(" &&
           tokens_[i - 1] != ">" && count_items(tokens_, i + 1) > most_parameters_ &&
           !has_template_arguments(i + 1);
  }

  bool has_template_arguments(int open) const {
    for (int i = open, close = tokens_.closer_of(open); i < close; ++i) {
      if (tokens_[i] == ">" && tokens_[i + 1].is_any_of({"(", "{"})) return true;
    }
    return false;
  }

  bool is_in_class(int i) const {
    for (int open = opener_of(i); open >= 0; open = opener_of(open)) {
      if (tokens_[open] == "{" && tokens_[open - 2].is_any_of({"struct", "class"})) return true;
    }
    return false;
  }

  bool is_in_include(int i) const { return tokens_[i].in_directive && tokens_[i - 2] == "include"; }

  const Tokens& tokens_;
  int most_parameters_ = -1;
  bool is_variadic_ = false;
  bool is_also_member_ = false;
};

// The code between an f-string's braces is renamed too.
std::string renamed_in_literal(std::string_view text, std::string_view from, std::string_view to) {
  if (text.substr(0, text.find_first_of("'\"")).find_first_of("fF") == std::string_view::npos) {
    return std::string(text);
  }
  std::string result;
  for (size_t open = 0; (open = text.find('{')) != std::string_view::npos;) {
    const bool is_escaped = text.substr(open).starts_with("{{");
    result += text.substr(0, open + (is_escaped ? 2 : 1));
    text.remove_prefix(open + (is_escaped ? 2 : 1));
    if (is_escaped) continue;
    const std::string_view field = text.substr(0, text.find('}'));
    result += renamed(Tokens(field, Syntax::kPython), from, to);
    text.remove_prefix(field.size());
  }
  return result.append(text);
}

}  // namespace

std::vector<Function> functions_in(const Tokens& tokens, int depth) {
  if (tokens.syntax() == Syntax::kPython) return python_functions(tokens);
  std::vector<Function> functions;
  for (int i = 0, first = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (token.depth < depth || token.in_directive) first = i + 1;
    if (token.depth != depth || token.in_directive) continue;
    if (token == "{") {
      const int name = declared_function(tokens, first, i);
      const int closer = tokens.closer_of(i);
      if (name >= 0) functions.push_back({first, name, i, std::min(closer + 1, tokens.size())});
      i = closer;
    }
    if (token.is_any_of({"{", ";"})) first = i + 1;
  }
  return functions;
}

std::string_view function_to_test(const Tokens& tokens, std::string_view wanted) {
  std::vector<Function> functions = functions_in(tokens);
  const auto name_of = [&](const Function& function) { return tokens[function.name].text; };
  if (std::ranges::count(functions, wanted, name_of) > 0) return wanted;
  std::erase_if(functions, [&](const Function& function) { return name_of(function) == "main"; });
  for (const Function& function : functions) {
    const std::string_view name = name_of(function);
    const auto uses_it = [&](const Function& other) {
      if (name_of(other) == name) return false;
      for (int i = other.body; i < other.end; ++i) {
        const bool is_passed =
            tokens[i - 1].is_any_of({"(", ",", "=", "::"}) && tokens[i + 1].is_any_of({")", ","});
        const bool is_called = tokens[i - 1] != "." && tokens[i + 1] == "(";
        if (tokens[i] == name && (is_called || is_passed)) return true;
      }
      return false;
    };
    if (std::ranges::none_of(functions, uses_it)) return name;
  }
  return functions.empty() ? std::string_view() : name_of(functions.front());
}

std::string renamed(const Tokens& tokens, std::string_view from, std::string_view to) {
  const Uses uses(tokens, from);
  std::string result;
  size_t copied = 0;
  for (int i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    const bool may_hold_code = token.kind == Token::kLiteral && tokens.syntax() == Syntax::kPython;
    if (!may_hold_code && (token != from || !uses.includes(i))) continue;
    result += tokens.code().substr(copied, token.offset - copied);
    result += may_hold_code ? renamed_in_literal(token.text, from, to) : std::string(to);
    copied = token.end();
  }
  return result.append(tokens.code().substr(copied));
}

}  // namespace source_code
