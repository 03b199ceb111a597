#include "common/source_code/problem.hpp"

#include <algorithm>

#include "common/source_code/functions.hpp"
#include "common/unicode.hpp"

namespace source_code {
namespace {

// The top-level functions. In Java, those are the methods of a top-level class.
std::vector<Function> outer_functions(const Tokens& tokens) {
  return functions_in(tokens, tokens.syntax() == Syntax::kJava ? 1 : 0);
}

// The offset of a token, or of the start of its line if it is the first token there.
size_t start_of(const Tokens& tokens, int index) {
  const Token& token = tokens[index];
  return token.starts_line ? line_start(tokens.code(), token.offset) : token.offset;
}

// HumanEval's tests define `check`, and leave it to the harness to call it.
bool leaves_check_uncalled(const Tokens& tests) {
  bool is_defined = false;
  for (int i = 0; i < tests.size(); ++i) {
    if (tests[i] != "check" || tests[i + 1] != "(" || tests[i - 1] == ".") continue;
    if (tests[i - 1] != "def") return false;
    is_defined = true;
  }
  return is_defined;
}

std::string_view without_docstring(std::string_view opening) {
  const Tokens tokens(opening, Syntax::kPython);
  const int last = tokens.size() - 1;
  const bool has_one =
      tokens[last].kind == Token::kLiteral && tokens[last].starts_line && tokens[last - 1] == ":";
  return has_one ? opening.substr(0, start_of(tokens, last)) : opening;
}

std::string tidy(const std::string& function) {
  const std::string_view indent =
      std::string_view(function).substr(0, function.find_first_not_of(" \t"));
  // Dedenting would change a text block.
  const bool is_safe = function.find(R"(""")") == kNotFound;
  return std::string(unicode::trimmed(is_safe ? dedent(function, indent) : function));
}

}  // namespace

Problem problem_from_prompt(std::string_view prompt, std::string_view tests, std::string_view entry,
                            Syntax syntax) {
  Problem problem{.tests = std::string(tests), .entry = std::string(entry)};
  const Tokens tokens(prompt, syntax);
  const std::vector<Function> functions = outer_functions(tokens);
  size_t start = line_start(prompt, prompt.find_last_not_of(unicode::kAsciiSpace));
  if (!functions.empty() && functions.back().end == tokens.size()) {
    const Function& last = functions.back();
    // In a language that may lack semicolons, only the name's own line is sure to be part of the
    // function.
    start = syntax == Syntax::kOther ? line_start(prompt, tokens[last.name].offset)
                                     : start_of(tokens, last.first);
    if (entry.empty()) problem.entry = tokens[last.name].text;
    problem.closing.assign(std::max(0, tokens[last.first].depth), '}');
  }
  problem.head = prompt.substr(0, start);
  problem.opening = prompt.substr(start);
  if (syntax == Syntax::kPython && leaves_check_uncalled(Tokens(tests, syntax))) {
    problem.tests += "\n\ncheck(" + problem.entry + ")\n";
  }
  return problem;
}

std::optional<Problem> problem_from_harness(std::string_view program) {
  constexpr std::string_view kMarker = "TOFILL";
  for (size_t at = 0; (at = program.find(kMarker, at)) != kNotFound; at += kMarker.size()) {
    const size_t start = line_start(program, at);
    const size_t end = std::min(program.find('\n', at), program.size());
    const std::string_view before = program.substr(start, at - start);
    if (before.find_first_not_of(" \t#/-;%") != kNotFound) continue;
    return Problem{.head = std::string(program.substr(0, start)),
                   .tests = std::string(program.substr(end)),
                   .entry = std::string(kFilledName)};
  }
  return std::nullopt;
}

std::string whole_function(const Problem& problem, std::string_view continuation, Syntax syntax) {
  if (syntax == Syntax::kPython) {
    const bool is_only_comments = Tokens(continuation, syntax).size() == 0;
    const std::string_view opening =
        is_only_comments ? problem.opening : without_docstring(problem.opening);
    return tidy(std::string(opening).append(continuation));
  }
  std::string function = problem.opening + std::string(continuation);
  const Tokens tokens(function, syntax);
  const auto class_end = std::ranges::find(tokens, -1, &Token::depth);
  const bool ends_with_class = !problem.closing.empty() && tokens.end() - class_end == 1;
  if (ends_with_class) function.resize(class_end->offset);
  return tidy(function);
}

std::string gold_function(const Problem& problem, Syntax syntax) {
  const Tokens tokens(problem.head, syntax);
  for (const Function& function : outer_functions(tokens)) {
    if (tokens[function.name] != kGoldName) continue;
    const size_t start = start_of(tokens, function.first);
    return tidy(problem.head.substr(start, tokens[function.end - 1].end() - start));
  }
  return "";
}

}  // namespace source_code
