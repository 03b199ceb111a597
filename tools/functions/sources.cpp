#include "tools/functions/sources.hpp"

#include <textio/line_reader.hpp>

#include "common/source_code/lexer.hpp"
#include "common/unicode.hpp"
#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

using Visitor = std::function<void(const SourceFile&)>;

const std::map<fs::path, std::string> kLanguageOfEnding{
    {".py", "python"}, {".java", "java"}, {".cpp", "cpp"}, {".cc", "cpp"},
    {".cxx", "cpp"},   {".hpp", "cpp"},   {".hh", "cpp"},  {".h", "cpp"}};

std::string with_plain_line_ends(std::string_view code) {
  if (code.starts_with(textio::kByteOrderMark)) code.remove_prefix(textio::kByteOrderMark.size());
  return source_code::replace_all(code, "\r\n", "\n");
}

void visit_file(const fs::path& path, const std::string& name, Counters& skipped,
                const Visitor& visit) {
  const std::string code = read_file(path);
  if (unicode::first_invalid_byte(code)) {
    ++skipped["files that are not UTF-8"];
  } else {
    visit({name, name, kLanguageOfEnding.at(path.extension()), with_plain_line_ends(code)});
  }
}

void visit_problems(const std::string& path, Counters& skipped, const Visitor& visit) {
  for (textio::LineReader lines(path, textio::open_file(path)); const auto line = lines.next();) {
    if (is_blank(*line)) continue;
    const Json problem = parse_object<Json>(*line);
    const auto text = [&](const char* field) {
      if (!member(problem, field).is_string()) {
        lines.fail(fmt::format("expected a JSON object with the text '{}'", field));
      }
      return problem[field].get<std::string>();
    };
    const std::string id = text("task_id");
    const std::string prompt = text("prompt");
    const std::string language = problem.contains("language") ? text("language") : "python";
    if (source_code::syntax_of(language) == source_code::Syntax::kOther) {
      lines.fail(fmt::format("'{}' is none of python, cpp and java", language));
    }
    if (member(problem, "canonical_solution").is_null() || is_blank(text("canonical_solution"))) {
      ++skipped["problems without a solution"];
      continue;
    }
    // MBPP/7, MBJP/7 and MBCPP/7 are one problem.
    visit({id, id.substr(id.rfind('/') + 1), language,
           with_plain_line_ends(prompt + text("canonical_solution"))});
  }
}

}  // namespace

void visit_sources(const fs::path& path, bool is_one_of_several, Counters& skipped,
                   const Visitor& visit) {
  if (!fs::exists(path)) refuse("{} does not exist", path);
  if (fs::is_directory(path)) {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
      if (kLanguageOfEnding.contains(entry.path().extension()) && entry.is_regular_file()) {
        files.push_back(entry.path());
      }
    }
    std::ranges::sort(files);
    for (const fs::path& file : files)
      visit_file(file, is_one_of_several ? file.lexically_normal() : file.lexically_relative(path),
                 skipped, visit);
  } else if (path.extension() == ".jsonl") {
    visit_problems(path, skipped, visit);
  } else if (kLanguageOfEnding.contains(path.extension())) {
    visit_file(path, is_one_of_several ? path.lexically_normal() : path.filename(), skipped, visit);
  } else {
    refuse("{} is no folder, no source file in Python, C++ or Java, and no .jsonl file", path);
  }
}

}  // namespace trainhost
