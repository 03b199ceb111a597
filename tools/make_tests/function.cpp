#include "tools/make_tests/function.hpp"

#include <map>
#include <set>
#include <textio/line_reader.hpp>

#include "common/source_code/functions.hpp"
#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/json.hpp"
#include "host/support/text.hpp"

namespace make_tests {
namespace {

Function function_on(std::string_view line, const textio::Position& position) {
  const auto row = trainhost::parse_object<trainhost::Json>(line);
  const auto text = [&](const char* field) {
    if (!trainhost::member(row, field).is_string()) {
      position.fail(fmt::format(
          "expected a JSON object with the text '{}', as extract-functions writes", field));
    }
    return row[field].get<std::string>();
  };
  Function function{.id = text("id"), .language = text("language"), .code = text("text")};
  if (function.syntax() == Syntax::kOther) {
    position.fail(fmt::format("'{}' is none of python, cpp and java", function.language));
  }
  const Tokens tokens = function.tokens();
  const std::vector<source_code::Function> defined = source_code::functions_in(tokens);
  if (defined.size() != 1 || function.code.find('\0') != std::string::npos) return function;
  function.name = tokens[defined[0].name].text;
  // Tests call a Java method without an object. One that needs its object then does not compile.
  const auto modifiers = std::ranges::subrange(tokens.begin(), tokens.begin() + defined[0].name);
  if (function.syntax() == Syntax::kJava &&
      std::ranges::none_of(modifiers, [](const Token& token) { return token == "static"; })) {
    function.code.insert(0, "static ");
  }
  return function;
}

// The functions of one source file, as indices by name.
using FileScope = std::map<std::string, size_t, std::less<>>;

void add_callees(const std::vector<Function>& functions, const FileScope& scope, size_t caller,
                 std::set<size_t>& reached) {
  const Tokens tokens = functions[caller].tokens();
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens[i + 1] != "(" || tokens[i - 1].is_any_of({".", "->", "::"}) ||
        tokens[i] == functions[caller].name) {
      continue;
    }
    const auto found = scope.find(tokens[i].text);
    if (found != scope.end() && reached.insert(found->second).second) {
      add_callees(functions, scope, found->second, reached);
    }
  }
}

std::vector<Function> with_helpers(const std::vector<Function>& functions) {
  const auto file_of = [](const Function& function) {
    return std::pair(function.language, function.id.substr(0, function.id.rfind(':')));
  };
  std::map<std::pair<std::string, std::string>, FileScope> scopes;
  for (size_t i = 0; i < functions.size(); ++i) {
    if (!functions[i].name.empty()) scopes[file_of(functions[i])].emplace(functions[i].name, i);
  }
  std::vector<Function> whole = functions;
  for (size_t i = 0; i < functions.size(); ++i) {
    std::set<size_t> reached{i};
    add_callees(functions, scopes[file_of(functions[i])], i, reached);
    reached.erase(i);
    std::string helpers;
    for (const size_t helper : reached) helpers += functions[helper].code + "\n\n";
    whole[i].code.insert(0, helpers);
  }
  return whole;
}

}  // namespace

std::vector<Function> read_functions(const std::vector<trainhost::fs::path>& files) {
  std::vector<Function> functions;
  for (const std::string file : files) {
    for (textio::LineReader lines(file, textio::open_file(file)); const auto line = lines.next();) {
      if (!trainhost::is_blank(*line)) functions.push_back(function_on(*line, lines));
    }
  }
  return with_helpers(functions);
}

bool reads_the_outside_world(const Function& function) {
  const Tokens tokens = function.tokens();
  for (int i = 0; i < tokens.size(); ++i) {
    const bool is_outside = tokens[i].is_any_of({"time",
                                                 "clock",
                                                 "now",
                                                 "utcnow",
                                                 "today",
                                                 "localtime",
                                                 "gmtime",
                                                 "currentTimeMillis",
                                                 "nanoTime",
                                                 "Date",
                                                 "GregorianCalendar",
                                                 "sleep",
                                                 "rand",
                                                 "random",
                                                 "randint",
                                                 "randrange",
                                                 "Random",
                                                 "getenv",
                                                 "getProperty",
                                                 "getpid",
                                                 "getcwd",
                                                 "open",
                                                 "fopen"});
    if (is_outside && tokens[i + 1] == "(" && tokens[i] != function.name) return true;
  }
  return tokens.mentions("random_device") || tokens.mentions("Calendar");
}

}  // namespace make_tests
