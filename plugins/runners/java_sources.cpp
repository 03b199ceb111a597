#include "runners/java_sources.hpp"

#include <fmt/ranges.h>

#include "common/unicode.hpp"

namespace runners {
namespace {

constexpr std::string_view kPlainTypeWords =
    "void boolean char byte short int long float double Boolean Character Byte Short Integer Long "
    "Float Double Number String CharSequence StringBuilder StringBuffer BigInteger BigDecimal "
    "Object Comparable Optional Iterable Collection List ArrayList LinkedList Stack Vector Queue "
    "Deque ArrayDeque PriorityQueue Set SortedSet NavigableSet HashSet LinkedHashSet TreeSet Map "
    "SortedMap NavigableMap HashMap LinkedHashMap TreeMap Hashtable Entry AbstractMap SimpleEntry "
    "java lang util math extends super < > , . ? & [ ]";

bool is_modifier(const Token& token) {
  return token.is_any_of(
      {"public", "protected", "private", "static", "final", "synchronized", "strictfp"});
}

// By convention, as in T or K2.
bool is_type_variable(const Token& token) {
  return token.kind == Token::kName && token.text.size() <= 2 && token.text[0] >= 'A' &&
         token.text[0] <= 'Z';
}

// The parts of a signature's prefix.
struct Prefix {
  explicit Prefix(const Signature& signature) {
    int level = 0;
    for (const Token& token : Tokens(signature.prefix, Syntax::kJava)) {
      is_static |= token == "static";
      level += token == "<" ? 1 : 0;
      if (level > 0 && erased_result.empty()) type_parameters.append(token.text).append(" ");
      if (level == 0 && !is_modifier(token)) {
        erased_result += is_type_variable(token) ? "Object" : token.text;
      }
      level -= token == ">" ? 1 : 0;
    }
  }

  bool is_void() const { return erased_result == "void"; }

  bool is_static = false;
  std::string type_parameters;
  std::string erased_result;
};

std::string argument_list(const Signature& signature) {
  std::vector<std::string_view> names;
  for (const Parameter& parameter : signature.parameters) names.emplace_back(parameter.name);
  return fmt::to_string(fmt::join(names, ", "));
}

// All of TransCoder's harnesses import javafx.util.Pair. None uses it, and the JDK no longer has
// it.
std::string without_javafx(const std::string& head) {
  return replace_all(head, "import javafx.util.Pair;", "");
}

// The braces that close what the code leaves open.
std::string braces_for(const std::string& code) {
  std::string braces(std::max(0, Tokens(code, Syntax::kJava).final_depth()), '}');
  return braces;
}

// A prompt's tests come after the solution's class, and a harness's go on inside it.
std::string closed_tests(const Program& program) {
  return braces_for(program.head + program.tests) + program.tests;
}

bool declares_class(const Token& token) {
  return token.depth == 0 && token.is_any_of({"class", "interface", "enum", "record"});
}

}  // namespace

std::string foreign_word_in(const Signature& signature) {
  const std::vector<std::string_view> words = unicode::words(kPlainTypeWords);
  const auto foreign_word = [&](const std::string& text, std::string_view name) {
    for (const Token& token : Tokens(text, Syntax::kJava)) {
      if (token != name && !is_modifier(token) && !is_type_variable(token) &&
          std::ranges::count(words, token.text) == 0) {
        return std::string(token.text);
      }
    }
    return std::string();
  };
  std::string found = foreign_word(signature.prefix, "");
  for (const Parameter& parameter : signature.parameters) {
    if (found.empty()) found = foreign_word(parameter.declaration, parameter.name);
  }
  return found;
}

std::string java_candidate_source(const Program& program, const Signature& signature) {
  const Prefix prefix(signature);
  const std::string call = fmt::format("{}({})", program.entry, argument_list(signature));
  // The compiler chooses among the solution's overloads, and checks their types.
  const std::string bridge = fmt::format(
      "{} {} Object trainhostCall({}) throws Throwable {{ {}; }}\n",
      prefix.is_static ? "static" : "", prefix.type_parameters, signature.parameter_list(),
      prefix.is_void() ? call + "; return null" : "return " + call);
  const std::string source =
      program.imports + without_javafx(without_reference(program.head, program, Syntax::kJava)) +
      bridge + program.solution;
  return source + braces_for(source);
}

std::string java_tests_source(const Program& program, const Signature& signature) {
  const Prefix prefix(signature);
  const std::string proxy =
      fmt::format("{} {}({}) {} {{ {} TrainhostTests.call({}.class, {}, new Object[] {{{}}}); }}\n",
                  signature.prefix, program.entry, signature.parameter_list(), signature.suffix,
                  prefix.is_void() ? "" : "return", prefix.erased_result,
                  prefix.is_void() || program.sees_changed_arguments(), argument_list(signature));
  // A candidate's own signature may rely on its imports, which must not reach the tests.
  const char* imports = signature.is_stated ? "" : "import java.math.*; import java.util.*; ";
  return imports + without_javafx(program.head) + proxy + closed_tests(program);
}

std::string solution_class(const Program& program) {
  const Tokens tokens(program.head, Syntax::kJava);
  std::string_view found;
  for (int i = 0; i < tokens.size(); ++i) {
    if (declares_class(tokens[i])) found = tokens[i + 1].text;
  }
  return std::string(found);
}

std::string main_class(const Program& program) {
  const std::string source = program.head + closed_tests(program);
  const Tokens tokens(source, Syntax::kJava);
  std::string_view outer;
  std::string_view found = "Main";
  for (int i = 0; i < tokens.size(); ++i) {
    if (declares_class(tokens[i])) outer = tokens[i + 1].text;
    if (tokens[i].depth == 1 && tokens[i] == "main" && tokens[i - 1] == "void") found = outer;
  }
  return std::string(found);
}

}  // namespace runners
