#include "runners/cpp_headers.hpp"

#include <fmt/format.h>

#include "common/source_code/functions.hpp"
#include "common/unicode.hpp"

namespace runners {
namespace {

// Precompiling a header takes about as long as parsing it this many times. A reduced header is
// worth precompiling on its first use.
constexpr int kUsesBeforePrecompiling = 3;

constexpr std::string_view kIncludeAll = "#include <bits/stdc++.h>";
// Leaves out the special functions of <cmath>, which every program would otherwise instantiate.
constexpr std::string_view kNoSpecialFunctions = "#define _GLIBCXX_BITS_SPECFUN_H\n";
constexpr std::string_view kContainerHeaders =
    "algorithm array cassert cctype cfloat climits cmath cstdint cstdio cstdlib cstring deque "
    "limits list map numeric queue set stack tuple unordered_map unordered_set utility vector";
constexpr std::string_view kTextHeaders =
    "bitset functional iostream iterator memory sstream stdexcept string typeinfo";

std::string include_lines(std::string_view headers) {
  std::string lines;
  for (const std::string_view name : unicode::words(headers))
    lines += fmt::format("#include <{}>\n", name);
  return lines;
}

bool needs_text(const Tokens& tokens) {
  return std::ranges::any_of(tokens, [](const Token& token) {
    return token.text.ends_with("_error") || token.text.ends_with("stream") ||
           token.is_any_of({"string", "to_string", "cout", "cerr", "bitset", "function"});
  });
}

}  // namespace

bool is_one_function(const std::string& solution) {
  const Tokens tokens(solution, Syntax::kCpp);
  const std::vector<source_code::Function> functions = source_code::functions_in(tokens);
  return functions.size() == 1 && functions[0].first == 0 && functions[0].end == tokens.size() &&
         !tokens.mentions("#");
}

Includes split_includes(const std::string& head) {
  const Tokens tokens(head, Syntax::kCpp);
  std::string lines;
  size_t end = 0;
  for (int i = 0; tokens[i] == "#" && tokens[i + 1] == "include";) {
    const size_t start = tokens[i++].offset;
    while (tokens[i].in_directive && !tokens[i].starts_line) ++i;
    end = tokens[i - 1].end();
    lines.append(head, start, end - start).append("\n");
  }
  return {lines, head.substr(end)};
}

std::optional<PrecompiledHeaders::Precompiled> PrecompiledHeaders::exact(
    const std::string& lines, const std::stop_token& stop) {
  return lines.empty() ? std::nullopt : precompiled(lines, {}, stop);
}

std::optional<PrecompiledHeaders::Precompiled> PrecompiledHeaders::reduced(
    const std::string& lines, const std::string& code, const std::stop_token& stop) {
  if (lines.find(kIncludeAll) == std::string::npos) return std::nullopt;
  std::string parts = include_lines(kContainerHeaders);
  Strings instances{"std::vector<int>"};
  if (needs_text(Tokens(code, Syntax::kCpp))) {
    parts += include_lines(kTextHeaders);
    instances.insert(instances.end(),
                     {"std::vector<std::string>", "std::vector<std::vector<int>>"});
  }
  return precompiled(std::string(kNoSpecialFunctions) + replace_all(lines, kIncludeAll, parts),
                     instances, stop);
}

// `instances` are class templates that are instantiated once, here, and from then on only linked.
std::optional<PrecompiledHeaders::Precompiled> PrecompiledHeaders::precompiled(
    const std::string& lines, const Strings& instances, const std::stop_token& stop) {
  std::string declarations;
  for (const std::string& name : instances)
    declarations += fmt::format("extern template class {};\n", name);
  const auto recipe = [&](const fs::path& folder) {
    Job job{{{"prefix.h", lines + declarations},
             {"instances.cpp", replace_all(declarations, "extern ", "")}},
            {compile_step_({"-c", "-x", "c++-header", "prefix.h", "-o", folder / "prefix.h.gch"})}};
    if (!instances.empty()) {
      job.steps.push_back(compile_step_(
          {"-c", "-include", folder / "prefix.h", "instances.cpp", "-o", folder / "instances.o"}));
    }
    return job;
  };

  std::optional<fs::path> folder = toolchain_.find_built(recipe);
  if (!folder) {
    // One worker builds the header. The others compile without it in the meantime.
    const int worthwhile_use = instances.empty() ? kUsesBeforePrecompiling : 1;
    if (const std::scoped_lock lock(mutex_); ++uses_[lines] != worthwhile_use) return std::nullopt;
    try {
      folder = toolchain_.build(recipe, stop);
    } catch (const th::InputError&) {
      // If the headers themselves do not compile, compiling the candidate reports the error.
      return std::nullopt;
    }
  }
  Precompiled found{*folder, {"-include", *folder / "prefix.h"}};
  if (!instances.empty()) found.arguments.push_back(*folder / "instances.o");
  return found;
}

}  // namespace runners
