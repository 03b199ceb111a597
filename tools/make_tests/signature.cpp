#include "tools/make_tests/signature.hpp"

#include <algorithm>

#include "common/source_code/functions.hpp"

namespace make_tests {
namespace {

// The tokens of a declaration, without those that say nothing about its values.
using Words = std::vector<Token>;

constexpr const char* kParameterNotPlain = "with a parameter that is not plain";

Words words_between(const Tokens& tokens, int first, int end) {
  Words words;
  for (int i = first; i < end; ++i) {
    const bool is_noise =
        tokens[i].is_any_of({"const", "&", "std", "::", "static", "inline", "constexpr", "public",
                             "protected", "private", "final", "synchronized", "typing", "."});
    if (!is_noise) words.push_back(tokens[i]);
  }
  return words;
}

std::string spelling_of(std::span<const Token> words) {
  std::string spelling;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0 && words[i - 1].kind == Token::kName && words[i].kind == Token::kName) {
      spelling += ' ';
    }
    spelling += words[i].text;
  }
  return spelling;
}

bool is_unsigned_type(const Token& word) {
  return word.is_any_of({"unsigned", "size_t", "uint32_t", "uint64_t"});
}

std::optional<Scalar> scalar_in(std::span<const Token> words) {
  const auto is_integer = [](const Token& word) {
    return is_unsigned_type(word) ||
           word.is_any_of({"int", "long", "signed", "int32_t", "int64_t", "Integer", "Long"});
  };
  if (!words.empty() && std::ranges::all_of(words, is_integer)) return Scalar::kInteger;
  if (words.size() != 1) return std::nullopt;
  if (words[0].is_any_of({"bool", "boolean", "Boolean"})) return Scalar::kBool;
  if (words[0].is_any_of({"float", "double", "Float", "Double"})) return Scalar::kReal;
  if (words[0].is_any_of({"char", "Character"})) return Scalar::kChar;
  if (words[0].is_any_of({"str", "string", "String"})) return Scalar::kString;
  return std::nullopt;
}

// Java's arrays may not be mixed with its lists.
std::optional<Type> type_in(std::span<const Token> words, Syntax syntax) {
  int depth = 0;
  while (syntax == Syntax::kJava && words.size() > 2 && words.back() == "]") {
    words = words.first(words.size() - 2);
    ++depth;
  }
  for (const bool is_array = depth > 0;
       !is_array && words.size() > 3 && words[1].is_any_of({"<", "["}) &&
       words[0].is_any_of({"vector", "List", "ArrayList", "Collection", "Sequence", "Iterable",
                           syntax == Syntax::kPython ? "list" : "vector"});
       ++depth) {
    words = words.subspan(2, words.size() - 3);
  }
  const std::optional<Scalar> scalar = scalar_in(words);
  return scalar ? std::optional(Type{*scalar, depth}) : std::nullopt;
}

// The declarations between the bracket at `open` and its closer.
std::vector<Words> declarations_in(const Tokens& tokens, int open) {
  std::vector<Words> declarations;
  const int close = tokens.closer_of(open);
  for (int first = open + 1, i = first; i <= close; ++i) {
    if (i < close && (tokens[i] != "," || tokens[i].depth > tokens[open].depth + 1)) continue;
    if (Words words = words_between(tokens, first, i); !words.empty()) {
      declarations.push_back(std::move(words));
    }
    first = i + 1;
  }
  return declarations;
}

Parameter declared_parameter(std::string_view name, std::span<const Token> words, Syntax syntax) {
  const std::optional<Type> type = type_in(words, syntax);
  if (!type) throw Skipped(kParameterNotPlain, spelling_of(words));
  return {std::string(name), *type, spelling_of(words),
          std::ranges::any_of(words, is_unsigned_type)};
}

std::optional<Parameter> python_parameter(const Words& words) {
  if (words[0].is_any_of({"self", "cls"})) throw Skipped("that are methods");
  if (words[0] == "/" || std::ranges::any_of(words, [](const Token& t) { return t == "="; })) {
    return std::nullopt;
  }
  if (words[0] == "*") {
    if (words.size() == 1) return std::nullopt;
    throw Skipped(kParameterNotPlain, spelling_of(words));
  }
  // A bare `list` leaves the type of the items open.
  if (words.size() < 3 || (words.size() == 3 && words[2].is_any_of({"list", "List"}))) {
    return Parameter{std::string(words[0].text)};
  }
  return declared_parameter(words[0].text, std::span(words).subspan(2), Syntax::kPython);
}

Parameter typed_parameter(Words words, Syntax syntax) {
  words.erase(std::ranges::find(words, "=", &Token::text), words.end());
  // Java's brackets may follow the name.
  auto name = words.end();
  while (name != words.begin() && (name - 1)->kind != Token::kName) --name;
  if (name == words.begin()) throw Skipped(kParameterNotPlain);
  const std::string_view text = (name - 1)->text;
  words.erase(name - 1);
  return declared_parameter(text, words, syntax);
}

}  // namespace

Signature signature_of(const Function& function) {
  if (function.name.empty()) throw Skipped("that are no free function");
  const Syntax syntax = function.syntax();
  const Tokens tokens = function.tokens();
  const source_code::Function definition = source_code::functions_in(tokens).back();
  Signature signature;
  if (syntax != Syntax::kPython) {
    const Words result = words_between(tokens, definition.first, definition.name);
    if (spelling_of(result) == "void") throw Skipped("that return nothing");
    signature.result = type_in(result, syntax);
    if (!signature.result) throw Skipped("with a result that is not plain", spelling_of(result));
  }
  for (const Words& words : declarations_in(tokens, definition.name + 1)) {
    if (syntax != Syntax::kPython) {
      signature.parameters.push_back(typed_parameter(words, syntax));
    } else if (std::optional<Parameter> parameter = python_parameter(words)) {
      signature.parameters.push_back(*std::move(parameter));
    }
  }
  if (signature.parameters.empty()) throw Skipped("without parameters");
  return signature;
}

}  // namespace make_tests
