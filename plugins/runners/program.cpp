#include "runners/program.hpp"

#include <ranges>

#include "common/sandbox/hash.hpp"
#include "common/source_code/extraction.hpp"
#include "common/source_code/functions.hpp"
#include "common/unicode.hpp"
#include "runners/detokenize.hpp"

namespace runners {
namespace {

constexpr size_t kMaxCandidateBytes = size_t{256} << 10U;
constexpr std::string_view kResults = "#Results:";

// An indented Python candidate is usually the body that continues a prompt. It counts as a whole
// function only if its outermost lines are all definitions and imports.
bool is_indented_whole_function(const Tokens& tokens) {
  for (int i = 0; i < tokens.size(); ++i) {
    const bool is_outermost = tokens[i].starts_line && tokens[i].depth == 0 &&
                              tokens.indent_of(i).size() <= tokens.indent_of(0).size();
    if (is_outermost && !tokens[i].is_any_of({"def", "import", "from", "@", ")"})) return false;
  }
  return tokens.mentions("def");
}

bool is_whole_function(const Tokens& tokens) {
  if (tokens.syntax() == Syntax::kPython && !tokens.indent_of(0).empty()) return false;
  return tokens.lowest_depth() >= 0 && !source_code::functions_in(tokens).empty();
}

// Moves a Java candidate's imports to `imports`, and takes off a class that holds all the rest.
std::string unwrap_java_class(const Tokens& tokens, std::string& imports) {
  int first = 0;
  while (tokens[first] == "import") {
    while (first < tokens.size() && tokens[first++] != ";") {
    }
  }
  const size_t start = tokens[first - 1].end();
  imports = tokens.code().substr(0, start);
  int keyword = first;
  while (tokens[keyword].is_any_of({"public", "final"})) ++keyword;
  const int brace = keyword + 2;
  if (tokens[keyword] != "class" || tokens[brace] != "{" ||
      tokens.closer_of(brace) != tokens.size() - 1) {
    return std::string(tokens.code().substr(start));
  }
  const size_t inside = tokens[brace].end();
  const std::string members(
      tokens.code().substr(inside, tokens[tokens.size() - 1].offset - inside));
  // Its methods may call each other through the class's name.
  const Tokens member_tokens(members, Syntax::kJava);
  std::string bare = members;
  for (int i = 0; i < member_tokens.size(); ++i) {
    if (member_tokens[i] != tokens[keyword + 1].text || member_tokens[i + 1] != ".") continue;
    const size_t length = member_tokens[i + 1].end() - member_tokens[i].offset;
    bare.replace(member_tokens[i].offset, length, length, ' ');
  }
  return bare;
}

bool calls(const Tokens& tokens, std::string_view name) {
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens[i] == name && tokens[i + 1] == "(") return true;
  }
  return false;
}

// The candidate, with its function under the name that the tests use.
std::string with_entry_point(const Tokens& tokens, const Problem& problem) {
  const Syntax syntax = tokens.syntax();
  const std::string_view name = source_code::function_to_test(tokens, problem.entry);
  if (name.empty() || name == problem.entry) return std::string(tokens.code());
  if (syntax == Syntax::kPython && !tokens.mentions(problem.entry) &&
      !Tokens(problem.head + problem.tests, syntax).mentions(name)) {
    return fmt::format("{}\n{} = {}\n", tokens.code(), problem.entry, name);
  }
  // First rename any variable that has the tests' name, since it would shadow the renamed function.
  const std::string cleared =
      calls(tokens, problem.entry)
          ? std::string(tokens.code())
          : source_code::renamed(tokens, problem.entry, problem.entry + "_variable");
  return source_code::renamed(Tokens(cleared, syntax), name, problem.entry);
}

std::string with_every_name_replaced(const std::string& code, Syntax syntax, std::string_view from,
                                     std::string_view to) {
  std::string result;
  size_t copied = 0;
  for (const Token& token : Tokens(code, syntax)) {
    if (token != from) continue;
    result.append(code, copied, token.offset - copied).append(to);
    copied = token.end();
  }
  return result.append(code, copied);
}

void find_harness_parts(Program& program) {
  if (program.entry != source_code::kGoldName &&
      (program.head + program.tests).find(source_code::kGoldName) != std::string::npos) {
    program.reference = source_code::kGoldName;
  }
  if (program.tests.find(kResults) != std::string::npos) program.results_tag = kResults;
}

// For a candidate that shares a process with its tests. The reference and the results' tag are
// renamed after its own hash, so that it can neither call the one nor print the other.
void rename_harness_parts(Program& program) {
  const std::string secret = hash_hex(program.solution);
  if (!program.reference.empty()) {
    program.reference = "gold_" + secret;
    for (std::string* part : {&program.head, &program.tests}) {
      *part = with_every_name_replaced(*part, Syntax::kOther, source_code::kGoldName,
                                       program.reference);
    }
  }
  if (!program.results_tag.empty()) {
    program.results_tag = fmt::format("#{}:", secret);
    program.tests = replace_all(program.tests, kResults, program.results_tag);
  }
}

}  // namespace

// If the tests give the same arrays to the candidate and then to the reference, a candidate could
// empty them. TransCoder's harnesses for functions that work in place have separate ones.
bool Program::sees_changed_arguments() const {
  return reference.empty() || tests.find("filled_function_param") != std::string::npos;
}

std::string without_reference(const std::string& code, const Program& program, Syntax syntax) {
  std::string head = code;
  const Tokens tokens(code, syntax);
  const auto functions = source_code::functions_in(tokens, syntax == Syntax::kJava ? 1 : 0);
  for (const source_code::Function& function : functions | std::views::reverse) {
    if (tokens[function.name] != program.reference) continue;
    const size_t start = tokens[function.first].offset;
    // In Python, a decorator may come before it, so a function stays in its place.
    head.replace(start, tokens[function.end - 1].end() - start,
                 syntax == Syntax::kPython ? "def _(): pass" : "");
  }
  return head;
}

std::variant<Program, th::Ruling> assemble(const Problem& problem, std::string_view candidate,
                                           Syntax syntax, th_code_form form) {
  if (unicode::trimmed(candidate).empty()) return th::Ruling{TH_VERDICT_NO_SOLUTION, "it is blank"};
  if (candidate.size() > kMaxCandidateBytes) {
    return th::Ruling{TH_VERDICT_COMPILE_ERROR, "it is longer than 256 KiB"};
  }
  if (!problem.entry.empty() && syntax != Syntax::kOther &&
      !Tokens(problem.tests, syntax).mentions(problem.entry)) {
    return th::Ruling{TH_VERDICT_UNJUDGEABLE, "the tests never call " + problem.entry};
  }

  const std::string extracted = source_code::extract_solution(candidate, problem, syntax);
  candidate = extracted;
  const bool has_prompt = !problem.opening.empty();
  const std::string prompt = problem.head + problem.opening;
  const bool repeats_prompt = has_prompt && candidate.starts_with(prompt);
  if (repeats_prompt) candidate.remove_prefix(prompt.size());
  const bool is_tokenized = form == TH_CODE_UNSTATED ? has_tokenized_markers(candidate, syntax)
                                                     : form == TH_CODE_TOKENIZED;
  const std::string plain = is_tokenized ? detokenized(candidate, syntax) : std::string(candidate);
  Program program{.head = problem.head,
                  .tests = problem.tests,
                  .entry = problem.entry,
                  .opening = problem.opening};
  std::string code = plain;
  if (const Tokens given(code, syntax); syntax == Syntax::kJava && !repeats_prompt) {
    code = unwrap_java_class(given, program.imports);
  } else if (syntax == Syntax::kPython && (!has_prompt || is_indented_whole_function(given))) {
    code = source_code::dedent(code, given.indent_of(0));
  }

  const Tokens tokens(code, syntax);
  const bool is_strict = syntax == Syntax::kCpp || syntax == Syntax::kJava;
  // An unclosed comment or literal would swallow the tests.
  if (is_strict && tokens.is_unfinished()) {
    return th::Ruling{TH_VERDICT_COMPILE_ERROR, "a comment or a literal is not closed"};
  }
  if (has_prompt && (repeats_prompt || !is_whole_function(tokens))) {
    program.solution = problem.opening + plain + "\n";
    // A method may end without the class around it.
    if (is_strict && Tokens(program.solution, syntax).final_depth() == 0)
      program.solution += problem.closing;
  } else if (syntax != Syntax::kOther &&
             source_code::function_to_test(tokens, problem.entry).empty()) {
    return th::Ruling{TH_VERDICT_NO_SOLUTION, "it defines no function"};
  } else if (is_strict && !tokens.mentions("#") &&
             (tokens.final_depth() != 0 || tokens.lowest_depth() != 0)) {
    return th::Ruling{TH_VERDICT_COMPILE_ERROR, "its brackets do not match"};
  } else {
    program.solution = fmt::format("{}\n{}\n", with_entry_point(tokens, problem), problem.closing);
  }
  if (is_strict) {
    program.solution = with_every_name_replaced(program.solution, syntax, "main", "candidate_main");
  }
  find_harness_parts(program);
  if (syntax == Syntax::kOther) rename_harness_parts(program);
  return program;
}

}  // namespace runners
