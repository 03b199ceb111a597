#include "common/source_code/extraction.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "common/source_code/functions.hpp"
#include "common/unicode.hpp"

namespace source_code {
namespace {

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

std::string_view after_first_line(std::string_view text) {
  return text.substr(std::min(first_line(text).size() + 1, text.size()));
}

// A sentence starts with a capital and goes on with plain words, which code does not.
bool is_prose(std::string_view line) {
  const auto is_plain = [](std::string_view word) {
    return std::ranges::all_of(word, [](unsigned char letter) {
      return std::isalpha(letter) != 0 || std::string_view("',.!:`").find(letter) != kNotFound;
    });
  };
  const std::vector<std::string_view> words = unicode::words(line);
  if (words.size() < 3 || std::isupper(static_cast<unsigned char>(line[0])) == 0) return false;
  const bool declares_names = words.back().ends_with(';') || words.back().ends_with('{') ||
                              (words[0].ends_with(',') && words[1].ends_with(','));
  return !declares_names && std::ranges::all_of(std::span(words).first(3), is_plain);
}

// Whether the text starts inside the function that the problem's prompt opens.
bool continues_prompt(std::string_view text, const Problem& problem, Syntax syntax) {
  const Tokens tokens(text, syntax);
  if (problem.opening.empty() || tokens.size() == 0) return false;
  if (syntax != Syntax::kPython) {
    return std::ranges::any_of(tokens,
                               [](const Token& each) { return each == "}" && each.depth < 0; });
  }
  return !tokens.indent_of(0).empty() ||
         (!problem.opening.ends_with('\n') && functions_in(tokens).empty());
}

// The text before the first fence, and then that inside each pair of fences.
std::vector<std::string_view> split_at_fences(std::string_view text) {
  std::vector<std::string_view> parts;
  const char* start = text.data();
  int fences = 0;
  const auto end_part = [&](const char* end) {
    if (fences == 0 || fences % 2 == 1) parts.emplace_back(start, end);
  };
  for (std::string_view rest = text; !rest.empty(); rest = after_first_line(rest)) {
    if (!rest.starts_with("```")) continue;
    end_part(rest.data());
    start = after_first_line(rest).data();
    ++fences;
  }
  end_part(text.data() + text.size());
  return parts;
}

std::string_view out_of_fences(std::string_view text, const Problem& problem, Syntax syntax) {
  const std::vector<std::string_view> parts = split_at_fences(text);
  const auto has_function = [&](std::string_view part) {
    const Tokens tokens(part, syntax);
    return !functions_in(tokens).empty() ||
           (syntax == Syntax::kJava && !functions_in(tokens, 1).empty());
  };
  const auto is_solution = [&](std::string_view part) {
    return has_function(part) || continues_prompt(part, problem, syntax);
  };
  const auto has_entry = [&](std::string_view part) {
    return has_function(part) && Tokens(part, syntax).mentions(problem.entry);
  };
  const std::string_view before = unicode::trimmed(parts[0]);
  if (parts.size() == 1 || (is_solution(parts[0]) && !is_prose(first_line(before))))
    return parts[0];
  const std::span fenced = std::span(parts).subspan(1);
  auto found = std::ranges::find_if(fenced, has_entry);
  if (found == fenced.end()) found = std::ranges::find_if(fenced, is_solution);
  return found == fenced.end() ? parts[0] : *found;
}

std::string_view without_prose(std::string_view text, Syntax syntax) {
  for (std::string_view rest = text; !rest.empty(); rest = after_first_line(rest)) {
    if (is_prose(first_line(rest))) {
      text = after_first_line(rest);
    } else if (!unicode::trimmed(first_line(rest)).empty()) {
      break;
    }
  }
  // The lexer passes over the prose in comments and literals.
  for (const Token& token : Tokens(text, syntax)) {
    if (token.depth > 0 || token.offset != line_start(text, token.offset)) continue;
    if (is_prose(first_line(text.substr(token.offset)))) return text.substr(0, token.offset);
  }
  return text;
}

// Where a continuation goes on to another file, or writes the prompt's function once more.
size_t end_of_continuation(std::string_view text, const Problem& problem, Syntax syntax) {
  const Tokens opening(problem.opening, syntax);
  const auto name = std::ranges::find(opening, problem.entry, &Token::text);
  const Tokens tokens(text, syntax);
  for (auto token = tokens.begin(); token != tokens.end(); ++token) {
    if (token->depth >= 0) continue;
    const bool is_repeat =
        name != opening.end() && std::ranges::mismatch(name, opening.end(), token, tokens.end(), {},
                                                       &Token::text, &Token::text)
                                         .in1 == opening.end();
    if (is_repeat || (syntax == Syntax::kJava && token->is_any_of({"import", "package"}))) {
      return token->end();
    }
  }
  return text.size();
}

// Leaves out an unfinished declaration at the end. In a continuation, the function's body is at
// depth 0.
std::string_view to_last_declaration(std::string_view text, bool continues, Syntax syntax) {
  const Tokens tokens(text, syntax);
  int last = -1;
  for (int i = 0; i < tokens.size(); ++i) {
    const bool is_end =
        tokens[i].in_directive ? tokens[i] == "endif" : tokens[i].is_any_of({"}", ";"});
    if (is_end && tokens[i].depth <= (continues ? -1 : 0)) last = i;
  }
  if (last < 0 || (last == tokens.size() - 1 && !tokens.is_unfinished())) return text;
  const std::string_view kept = text.substr(0, tokens[last].end());
  return continues || Tokens(kept, syntax).mentions("}") ? kept : text;
}

// A top-level statement of Python, with its decorators, as indices of tokens.
struct Statement {
  int first, end;
};

std::vector<Statement> python_statements(const Tokens& tokens) {
  std::vector<Statement> statements;
  bool is_decorated = false;
  for (int i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (!token.starts_line || token.depth != 0 || !tokens.indent_of(i).empty() ||
        token.is_any_of({")", "]", "}", "else", "elif", "except", "finally"})) {
      continue;
    }
    if (std::exchange(is_decorated, token == "@")) continue;
    if (!statements.empty()) statements.back().end = i;
    statements.push_back({i, tokens.size()});
  }
  return statements;
}

// The names that a definition, an import or a plain assignment binds. An import may give more.
std::vector<std::string_view> names_bound_by(const Tokens& tokens, Statement statement) {
  std::vector<std::string_view> names;
  const bool is_import = tokens[statement.first].is_any_of({"import", "from"});
  for (int i = statement.first; i < statement.end; ++i) {
    const bool is_outermost = tokens[i].depth == 0 && tokens.indent_of(i).empty();
    if (is_outermost && tokens[i].is_any_of({"def", "class"})) return {tokens[i + 1].text};
    if (is_outermost && tokens[i] == "=" && !tokens[i - 1].is_any_of({"!", "<", ">"})) return names;
    if (tokens[i].kind == Token::kName && !tokens[i].is_any_of({"import", "from", "as"})) {
      if (is_import || (is_outermost && tokens[i - 1] != ".")) names.push_back(tokens[i].text);
    }
  }
  return is_import ? names : std::vector<std::string_view>();
}

bool mentions(const Tokens& tokens, Statement statement, std::string_view name) {
  return std::ranges::count(tokens.begin() + statement.first, tokens.begin() + statement.end, name,
                            &Token::text) > 0;
}

bool is_definition(const Tokens& tokens, Statement statement) {
  return tokens[statement.first].is_any_of({"def", "async", "class", "@"});
}

// After the function, only what it needs is kept: the definitions of the names that it uses, and
// the statements that fill those in. `start` is where the candidate's text begins.
std::string python_with_what_it_needs(std::string_view code, size_t start, const Problem& problem) {
  const Tokens tokens(code, Syntax::kPython);
  const std::string_view function = function_to_test(tokens, problem.entry);
  const std::vector<Statement> statements = python_statements(tokens);
  const auto is_function = [&](Statement each) {
    return is_definition(tokens, each) && names_bound_by(tokens, each) == std::vector{function};
  };
  const auto own = std::ranges::find_if(statements, is_function);
  if (own == statements.end()) return std::string(code.substr(start));

  std::set<std::string_view> used;
  std::set<std::string_view> bound;
  const auto keep = [&](Statement each) {
    for (int i = each.first; i < each.end; ++i) used.insert(tokens[i].text);
    if (tokens[each.first].is_any_of({"import", "from"})) return;
    std::ranges::copy(names_bound_by(tokens, each), std::inserter(bound, bound.end()));
  };
  const auto is_needed = [&](Statement each) {
    const auto has = [&](std::string_view name) { return mentions(tokens, each, name); };
    const std::vector<std::string_view> names = names_bound_by(tokens, each);
    const bool is_used = std::ranges::any_of(names, [&](auto name) { return used.contains(name); });
    if (is_definition(tokens, each)) return is_used && !is_function(each);
    if (has("__name__") || has("input")) return false;
    // An example of its use, whose variables may be spelt as the function's own are.
    if (has(function) && !has("import") && names != std::vector{function}) return false;
    if (each.end == tokens.size() && (tokens.final_depth() > 0 || tokens.is_unfinished()))
      return false;
    if (is_used || (has("import") && (has("*") || has("try")))) return true;
    return names.empty() && !has(function) && !has("print") && !has("assert") &&
           (has("setrecursionlimit") || std::ranges::any_of(bound, has));
  };
  std::ranges::for_each(statements.begin(), own + 1, keep);
  const std::span later(own + 1, statements.end());
  std::set<size_t> kept;
  for (size_t count = SIZE_MAX; std::exchange(count, kept.size()) != kept.size();) {
    for (size_t i = 0; i < later.size(); ++i) {
      if (kept.contains(i) || !is_needed(later[i])) continue;
      kept.insert(i);
      keep(later[i]);
    }
  }

  const auto offset = [&](int token) {
    return token < tokens.size() ? tokens[token].offset : code.size();
  };
  std::string result(code.substr(start, std::max(offset(own->end), start) - start));
  for (const size_t i : kept) {
    result += code.substr(offset(later[i].first), offset(later[i].end) - offset(later[i].first));
  }
  return result;
}

}  // namespace

std::string extract_solution(std::string_view text, const Problem& problem, Syntax syntax) {
  text = out_of_fences(text, problem, syntax);
  if (syntax == Syntax::kOther) return std::string(text);
  text = without_prose(text, syntax);
  const bool continues = continues_prompt(text, problem, syntax);
  if (syntax != Syntax::kPython) {
    if (continues) text = text.substr(0, end_of_continuation(text, problem, syntax));
    return std::string(to_last_declaration(text, continues, syntax));
  }
  const std::string opening = continues ? problem.opening : "";
  return python_with_what_it_needs(opening + std::string(text), opening.size(), problem);
}

}  // namespace source_code
