#include "runners/cpp_sources.hpp"

#include <fmt/ranges.h>

#include <set>

#include "common/unicode.hpp"

namespace runners {
namespace {

constexpr std::string_view kStandardTypeWords =
    "void bool char wchar_t char16_t char32_t short int long __int128 signed unsigned float double "
    "const std __cxx11 basic_string char_traits allocator vector deque list array pair tuple "
    "optional set multiset map multimap unordered_set unordered_multiset unordered_map "
    "unordered_multimap stack queue priority_queue less greater hash equal_to :: < > , * & ( ) [ ]";

constexpr std::string_view kCandidateMain = R"(
struct TrainhostFunction {{
  template <class... Arguments>
  decltype(auto) operator()(Arguments&... arguments) const {{ return ::{}(arguments...); }}
}};
int main() {{ trainhost::serve<{}, TrainhostFunction>(); }}
)";

constexpr std::string_view kProxy = R"(
using TrainhostProxy = trainhost::Proxy<{}>;
TrainhostProxy::Result {}({}) {{ return TrainhostProxy::call({}); }}
#line 1 "tests"
)";

constexpr std::string_view kStatedType = "decltype(trainhost::signature_of(&trainhost_declared))";
constexpr std::string_view kOwnType =
    "decltype(trainhost::signature_for<TrainhostFunction>(&trainhost_declared))";

// A declaration from which the compiler takes the types. A candidate's own result may be `auto`, so
// it is found by a call instead.
std::string declaration_of(const Signature& signature) {
  return fmt::format("\n{} trainhost_declared({}) {};\n",
                     signature.is_stated ? signature.prefix : "void", signature.parameter_list(),
                     signature.suffix);
}

// Saves and restores each macro that the code defines, so that it does not change what follows.
std::string with_scoped_macros(const std::string& code) {
  const Tokens tokens(code, Syntax::kCpp);
  std::set<std::string_view> macros;
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens[i] == "#" && tokens[i + 1].is_any_of({"define", "undef"}))
      macros.insert(tokens[i + 2].text);
  }
  std::string before;
  std::string after;
  for (const std::string_view name : macros) {
    before += fmt::format("#pragma push_macro(\"{}\")\n", name);
    after += fmt::format("#pragma pop_macro(\"{}\")\n", name);
  }
  return fmt::format("\n{}#line 1 \"solution\"\n{}\n{}", before, code, after);
}

}  // namespace

std::string candidate_source(const Program& program, const Signature& signature) {
  // The candidate's aliases and macros apply to its own signature, and not to the problem's.
  const std::string code = signature.is_stated
                               ? declaration_of(signature) + with_scoped_macros(program.solution)
                               : with_scoped_macros(program.solution + declaration_of(signature));
  return code +
         fmt::format(kCandidateMain, program.entry, signature.is_stated ? kStatedType : kOwnType);
}

std::string type_in(std::string_view candidate_binary) {
  constexpr std::string_view kMarker = "[with TrainhostSignature = ";
  const size_t found = candidate_binary.find(kMarker);
  if (found == source_code::kNotFound) return "";
  const std::string_view rest = candidate_binary.substr(found + kMarker.size(), 4096);
  return std::string(rest.substr(0, rest.find(std::string_view("]\0", 2))));
}

bool is_standard_type(std::string_view type) {
  const std::vector<std::string_view> words = unicode::words(kStandardTypeWords);
  const Tokens tokens(type, Syntax::kCpp);
  // The lexer passes over comments and line breaks, and so would miss what they hide.
  return type.find_first_of("/\\\n\r'") == source_code::kNotFound && tokens.size() > 0 &&
         std::ranges::all_of(tokens, [&](const Token& token) {
           return token.kind == Token::kNumber || std::ranges::count(words, token.text) > 0;
         });
}

std::string tests_source(const Program& program, const Signature& signature,
                         std::string_view type) {
  std::vector<std::string> parameters;
  std::vector<std::string> arguments{program.sees_changed_arguments() ? "true" : "false"};
  for (const Parameter& parameter : signature.parameters) {
    const size_t index = parameters.size();
    arguments.push_back(fmt::format("trainhost_{}", index));
    parameters.push_back(fmt::format("TrainhostProxy::Parameter<{}> {} {}", index, arguments.back(),
                                     parameter.default_value));
  }
  return (signature.is_stated ? declaration_of(signature) : "") +
         fmt::format(kProxy, signature.is_stated ? kStatedType : type, program.entry,
                     fmt::join(parameters, ", "), fmt::join(arguments, ", ")) +
         program.tests;
}

}  // namespace runners
