#include "runners/isolation/signature.hpp"

#include <fmt/format.h>

#include "common/source_code/functions.hpp"

namespace runners {
namespace {

// A range of tokens.
struct Span {
  int first, end;
};

std::string text_of(const Tokens& tokens, Span span) {
  std::string text;
  for (int i = span.first; i < span.end; ++i) {
    if (tokens[i] == "@") {
      i = tokens[i + 2] == "(" ? tokens.closer_of(i + 2) : i + 1;
      continue;
    }
    if (!text.empty() && tokens[i].offset > tokens[i - 1].end()) text += ' ';
    text += tokens[i].text;
  }
  return text;
}

// The `>` that matches the `<` at `open`, or `open` if that is a comparison.
int closing_angle(const Tokens& tokens, int open, int end) {
  for (int i = open, level = 0; i < end; ++i) {
    level += tokens[i] == "<" ? 1 : 0;
    if (tokens[i] == ">" && tokens[i].depth == tokens[open].depth) --level;
    if (level == 0) return i;
  }
  return open;
}

// The parameters or arguments in the bracket at `open`.
std::vector<Span> items_in(const Tokens& tokens, int open) {
  const int close = tokens.closer_of(open);
  if (close == open + 1 || (close == open + 2 && tokens[open + 1] == "void")) return {};
  std::vector<Span> items{{open + 1, close}};
  for (int i = open + 1; i < close; ++i) {
    if (tokens[i].is_any_of({"(", "[", "{"})) {
      i = tokens.closer_of(i);
    } else if (tokens[i] == "<" && tokens[i - 1].kind == Token::kName) {
      i = closing_angle(tokens, i, close);
    } else if (tokens[i] == ",") {
      items.back().end = i;
      items.push_back({i + 1, close});
    }
  }
  return items;
}

Parameter parameter_in(const Tokens& tokens, Span span) {
  const auto is_outermost = [&](int i) { return tokens[i].depth == tokens[span.first].depth; };
  std::string_view name;
  int end = span.first;
  for (; end < span.end && (tokens[end] != "=" || !is_outermost(end)); ++end) {
    if (tokens[end].kind == Token::kName && is_outermost(end)) name = tokens[end].text;
  }
  return {text_of(tokens, {span.first, end}), std::string(name), text_of(tokens, {end, span.end})};
}

// One for each definition of `name` that lies inside `depth` brackets.
std::vector<Signature> signatures_in(const Tokens& tokens, std::string_view name, int depth = 0) {
  std::vector<Signature> signatures;
  for (const source_code::Function& function : source_code::functions_in(tokens, depth)) {
    if (tokens[function.name] != name) continue;
    Signature& signature = signatures.emplace_back();
    signature.prefix = text_of(tokens, {function.first, function.name});
    for (const Span item : items_in(tokens, function.name + 1)) {
      signature.parameters.push_back(parameter_in(tokens, item));
    }
    signature.suffix = text_of(tokens, {tokens.closer_of(function.name + 1) + 1, function.body});
  }
  return signatures;
}

// How many arguments the first call of `name` has.
std::optional<size_t> arity_in(const Tokens& tokens, std::string_view name) {
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens[i] == name && tokens[i + 1] == "(") return items_in(tokens, i + 1).size();
  }
  return std::nullopt;
}

std::optional<Signature> stated_signature(const Program& program, Syntax syntax) {
  std::vector<Signature> found = signatures_in(Tokens(program.opening, syntax), program.entry);
  if (found.empty() && !program.reference.empty()) {
    const int depth = syntax == Syntax::kJava ? 1 : 0;
    found = signatures_in(Tokens(program.head, syntax), program.reference, depth);
  }
  if (found.size() != 1) return std::nullopt;
  Signature& signature = found[0];
  // A deduced result is known only from the candidate's body.
  if (Tokens(signature.prefix, syntax).mentions("auto") &&
      !Tokens(signature.suffix, syntax).mentions("->")) {
    return std::nullopt;
  }
  signature.is_stated = true;
  return signature;
}

std::optional<Signature> own_signature(const Program& program, Syntax syntax) {
  std::vector<Signature> found = signatures_in(Tokens(program.solution, syntax), program.entry);
  if (found.empty()) return std::nullopt;
  const size_t arity =
      arity_in(Tokens(program.tests, syntax), program.entry).value_or(found[0].parameters.size());
  const auto exact =
      std::ranges::find(found, arity, [](const Signature& each) { return each.parameters.size(); });
  Signature& signature = exact != found.end() ? *exact : found[0];
  std::vector<Parameter>& parameters = signature.parameters;
  if (arity < parameters.size() && !parameters[arity].default_value.empty()) {
    parameters.resize(arity);
  }
  // These are code of the candidate's, which must not reach the tests.
  for (Parameter& parameter : parameters) parameter.default_value.clear();
  signature.suffix.clear();
  return signature;
}

}  // namespace

std::string Signature::parameter_list() const {
  std::string list;
  for (const Parameter& each : parameters) list += (list.empty() ? "" : ", ") + each.declaration;
  return list;
}

std::optional<Signature> signature_of(const Program& program, Syntax syntax) {
  const std::optional<Signature> stated = stated_signature(program, syntax);
  return stated ? stated : own_signature(program, syntax);
}

th::Ruling verdict_for_type(const Signature& signature, std::string_view type) {
  return {signature.is_stated ? TH_VERDICT_UNJUDGEABLE : TH_VERDICT_FAILED,
          fmt::format("{} cannot pass between the candidate and the tests", type)};
}

th::Ruling verdict_for_tests(const Signature& signature, th::Ruling compiler) {
  if (!signature.is_stated || compiler.verdict != TH_VERDICT_COMPILE_ERROR) return compiler;
  return {TH_VERDICT_UNJUDGEABLE, "the tests do not compile: " + compiler.detail};
}

}  // namespace runners
