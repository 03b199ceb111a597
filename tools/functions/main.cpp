// trainhost extract-functions
#include <fstream>
#include <trainhost/random.hpp>
#include <unordered_set>

#include "host/cli/command.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/hash.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/support/text.hpp"
#include "tools/functions/definitions.hpp"
#include "tools/functions/sources.hpp"

namespace trainhost {
namespace {

constexpr double kDefaultHeldOut = 0.05;

// A file is taken for an earlier output if its first row has just our fields.
void check_replaceable(const fs::path& path) {
  if (!fs::exists(path) || (fs::is_regular_file(path) && fs::is_empty(path))) return;
  std::string line;
  if (fs::is_regular_file(path)) {
    std::ifstream file(path);
    th::read_line(file, line);
  }
  const Json row = parse_object<Json>(line);
  if (row.size() != 3 || !row.contains("id") || !row.contains("language") ||
      !row.contains("text")) {
    refuse("{} holds other data. Move it, or name another folder.", path);
  }
}

const char* split_of(const SourceFile& source, double held_out) {
  const double place = th::Random(th::subkey(0, source.group)).unit();
  if (place < held_out) return "test";
  return place < 2 * held_out ? "valid" : "train";
}

// It is the same for two functions that differ only in layout.
std::string fingerprint(const std::string& text, source_code::Syntax syntax) {
  std::string spelt;
  const source_code::Tokens tokens(text, syntax);
  for (int i = 0; i < tokens.size(); ++i) {
    if (syntax == source_code::Syntax::kPython && tokens[i].starts_line) {
      spelt += tokens.indent_of(i);
    }
    spelt.append(tokens[i].text).append(" ");
  }
  return hash_of(spelt);
}

int extract_functions(const Arguments& arguments) {
  const std::optional<std::string> out = arguments.text("out");
  if (!out) refuse("extract-functions needs --out FOLDER");
  const double held_out = arguments.number("held-out", 0, 0.5).value_or(kDefaultHeldOut);
  const fs::path folder = fs::absolute(*out);
  if (fs::exists(folder) && !fs::is_directory(folder)) refuse("{} is not a folder", folder);
  exit_on_signals();
  std::map<std::string, std::string> splits{{"train", ""}, {"valid", ""}, {"test", ""}};
  for (const auto& [split, lines] : splits) check_replaceable(folder / (split + ".jsonl"));

  Counters skipped;
  Counters written;
  std::unordered_set<std::string> seen;
  const auto extract = [&](const SourceFile& source) {
    const source_code::Syntax syntax = source_code::syntax_of(source.language);
    const source_code::Tokens tokens(source.code, syntax);
    if (tokens.is_unfinished() || tokens.final_depth() != 0 || tokens.lowest_depth() != 0) {
      ++skipped["sources whose brackets or quotes do not match"];
      return;
    }
    const std::vector<Definition> definitions = definitions_in(tokens);
    if (definitions.empty()) ++skipped["sources without a function"];
    for (const auto& [line, text] : definitions) {
      if (!seen.insert(fingerprint(text, syntax)).second) {
        ++skipped["duplicates, up to layout"];
        continue;
      }
      const Json row{{"id", fmt::format("{}:{}", source.name, line)},
                     {"language", source.language},
                     {"text", text}};
      const char* split = split_of(source, held_out);
      splits[split] += json_text(row) + "\n";
      ++written[split];
    }
  };
  for (const std::string& path : arguments.operands)
    visit_sources(path, arguments.operands.size() > 1, skipped, extract);
  for (const auto& [reason, count] : skipped) note("skipped {}: {}", reason, with_commas(count));
  if (written.empty()) refuse("found no function");

  fs::create_directories(folder);
  for (const auto& [split, lines] : splits) write_atomically(folder / (split + ".jsonl"), lines);
  note("wrote functions: {}", describe(written));
  return 0;
}

}  // namespace
}  // namespace trainhost

int main(int argc, char** argv) {
  return trainhost::run_as_helper(trainhost::extract_functions_command(),
                                  trainhost::extract_functions, {argv + 1, argv + argc});
}
