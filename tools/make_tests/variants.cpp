#include "tools/make_tests/variants.hpp"

#include <fmt/format.h>

#include <map>

#include "common/source_code/functions.hpp"
#include "common/unicode.hpp"

namespace make_tests {
namespace {

// Standard modules, and their names that code often imports.
constexpr std::pair<std::string_view, std::string_view> kPythonModules[] = {
    {"bisect", "bisect_left bisect_right insort"},
    {"cmath", ""},
    {"collections", "Counter OrderedDict defaultdict deque"},
    {"copy", "deepcopy"},
    {"fractions", "Fraction"},
    {"functools", "cmp_to_key reduce"},
    {"heapq", "heapify heappop heappush nlargest nsmallest"},
    {"itertools", "accumulate chain combinations groupby permutations product zip_longest"},
    {"math", "ceil comb cos exp factorial floor gcd inf isqrt log log10 log2 pi sin sqrt tan"},
    {"operator", "itemgetter"},
    {"re", ""},
    {"statistics", ""},
    {"string", "ascii_letters ascii_lowercase ascii_uppercase punctuation"},
    {"sys", "maxsize"},
    {"typing", "Dict Iterable List Optional Sequence Set Tuple"}};

std::string python_imports(const Function& function) {
  std::string lines = "import collections, heapq, itertools, math, sys\n";
  if (function.syntax() != Syntax::kPython) return lines;
  const Tokens tokens = function.tokens();
  const auto uses = [&](std::string_view name, bool as_module) {
    for (int i = 0; i < tokens.size(); ++i) {
      if (tokens[i] == name && tokens[i - 1] != "." && (!as_module || tokens[i + 1] == ".")) {
        return true;
      }
    }
    return false;
  };
  for (const auto& [module, names] : kPythonModules) {
    if (uses(module, true) && lines.find(module) > lines.find('\n')) {
      lines += fmt::format("import {}\n", module);
    }
    for (const std::string_view name : unicode::words(names)) {
      if (uses(name, false)) lines += fmt::format("from {} import {}\n", module, name);
    }
  }
  return lines;
}

// Counts each call of a function and each turn of a loop as a step, so that an endless mutant ends
// soon, and after the same work on every machine. `step` is false, or does not return.
std::string with_steps_counted(const std::string& code, Syntax syntax, std::string_view step) {
  const Tokens tokens(code, syntax);
  std::map<size_t, std::string, std::greater<>> insertions;
  for (const source_code::Function& function : source_code::functions_in(tokens)) {
    insertions[tokens[function.body].end()] = fmt::format(" {};", step);
  }
  for (int i = 0; i < tokens.size(); ++i) {
    if (!tokens[i].is_any_of({"for", "while"}) || tokens[i + 1] != "(") continue;
    const int close = tokens.closer_of(i + 1);
    if (close == tokens.size()) continue;
    if (tokens[i] == "while" && tokens[close + 1] == ";") {  // It may end a do-while.
      insertions[tokens[i + 1].end()] = fmt::format("{} || ", step);
    } else {
      insertions[tokens[close].end()] = fmt::format(" if ({}) {{}} else ", step);
    }
  }
  std::string counted = code;
  for (const auto& [offset, text] : insertions) counted.insert(offset, text);
  return counted;
}

std::string cpp_variant(const Function& function, const std::string& code, size_t index) {
  std::string source = fmt::format(
      "#line 1 \"variant{0}\"\nnamespace variant{0} {{ {1}\n}}\n"
      "extern \"C\" void call{0}(const char* arguments, std::string& result) {{\n"
      "  driver::call(variant{0}::{2}, arguments, result, {3});\n}}\n",
      index, with_steps_counted(code, Syntax::kCpp, "driver::step()"), function.name,
      index == kTwin);
  if (index == kTwin) {
    source = fmt::format(
        "#pragma GCC push_options\n#pragma GCC optimize(\"trivial-auto-var-init=pattern\")\n"
        "{}#pragma GCC pop_options\n",
        source);
  }
  // The prelude leaves this header out, since it is slow to compile.
  return (code.find("regex") == std::string::npos ? "" : "#include <regex>\n") + source;
}

}  // namespace

std::string imports_for(const Function& function, Syntax syntax) {
  if (syntax == Syntax::kPython) return python_imports(function);
  if (syntax == Syntax::kCpp) return "#include <bits/stdc++.h>\nusing namespace std;\n";
  return "import java.math.*;\nimport java.util.*;\nimport java.util.function.*;\n"
         "import java.util.regex.*;\nimport java.util.stream.*;\n";
}

std::string variant_source(const Function& function, const std::string& code, size_t index) {
  const Syntax syntax = function.syntax();
  if (syntax == Syntax::kCpp) return cpp_variant(function, code, index);
  const std::string imports = imports_for(function, syntax);
  if (syntax == Syntax::kPython) {
    return fmt::format("{}{}\n__entry__ = {}\n", imports, code, function.name);
  }
  return fmt::format("{}class Variant{} {{\nstatic final String ENTRY = \"{}\";\n{}\n}}\n", imports,
                     index, function.name, with_steps_counted(code, syntax, "MutantDriver.step()"));
}

}  // namespace make_tests
