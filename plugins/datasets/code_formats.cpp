#include "datasets/code_formats.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <textio/names.hpp>
#include <trainhost/limits.hpp>

#include "common/rows/fields.hpp"
#include "common/serialize.hpp"
#include "common/source_code/problem.hpp"
#include "common/text_file.hpp"
#include "datasets/identified_line.hpp"

namespace datasets {
namespace {

using rows::Json;
using source_code::Problem;
using source_code::Syntax;
using source_code::syntax_of;

// The language that a task id's prefix or a file's ending stands for, or "".
std::string language_called(const std::string& name) {
  static const std::map<std::string, std::string> kLanguages{
      {"humaneval", "python"}, {"mbpp", "python"},
      {"python", "python"},    {".py", "python"},
      {"mbcpp", "cpp"},        {"cpp", "cpp"},
      {".cpp", "cpp"},         {".cc", "cpp"},
      {"mbjp", "java"},        {"java", "java"},
      {".java", "java"},       {"go", "go"},
      {".go", "go"},           {"rust", "rust"},
      {".rs", "rust"},         {"javascript", "javascript"},
      {".js", "javascript"}};
  const auto found = kLanguages.find(textio::fold_case(name));
  return found == kLanguages.end() ? "" : found->second;
}

class CodeReader {
 public:
  CodeReader(const th_file& file, const rows::Templates& templates, const th::RecordSink& sink)
      : path_(file.path), language_(file.language), templates_(templates), sink_(sink) {}

  std::vector<CodeEntry> read() && {
    const std::optional<rows::Format> named = rows::format_of("auto", path_);
    const std::vector<std::string> words =
        named == rows::Format::kParquet ? std::vector<std::string>() : first_words();
    if (!words.empty() && words[0].starts_with('{')) {
      read_rows(rows::Format::kJson);
    } else if (words.size() > 1 && words[1] == "|") {
      read_function_lines();
    } else if (named) {
      read_rows(*named);
    } else {
      read_harness();
    }
    return std::move(entries_);
  }

 private:
  std::vector<std::string> first_words() const {
    textio::LineReader lines = common::open_lines(path_);
    while (const auto line = lines.next()) {
      const std::vector<std::string_view> words = unicode::words(line->substr(0, 1000));
      if (!words.empty()) return {words.begin(), words.end()};
    }
    return {};
  }

  CodeEntry& add(CodeEntry::Format format, std::string_view id, const std::string& language) {
    return entries_.emplace_back(format, std::string(id), language, position_->place());
  }

  // The file's language from the config, or else the one detected in the data. It fails if the two
  // conflict.
  std::string resolve_language(const std::string& detected) const {
    if (language_.empty() && detected.empty()) {
      position_->fail("its language is unknown: set lang, or give a table of files by language");
    }
    if (!language_.empty() && !detected.empty() && syntax_of(detected) != syntax_of(language_)) {
      position_->fail(fmt::format("this problem is in {}, not in {}", detected, language_));
    }
    return language_.empty() ? detected : language_;
  }

  // Empty if it is null or absent.
  std::string optional_text(const Json& object, const std::string& name) const {
    const Json* found = rows::find_field(object, name);
    return found == nullptr ? "" : rows::text_in(*found, name, *position_).value_or("");
  }

  std::string text(const Json& object, const std::string& name) const {
    const auto found = rows::text_in(rows::field_of(object, name, *position_), name, *position_);
    if (!found) position_->fail(fmt::format("the field '{}' is null", name));
    return *found;
  }

  std::optional<float> number(const Json& object, const std::string& name) const {
    const std::string spelt = optional_text(object, name);
    if (spelt.empty()) return std::nullopt;
    const auto value = th::parse_json<Json>(spelt);
    if (!value.is_number()) position_->fail(fmt::format("the field '{}' is not a number", name));
    return value.get<float>();
  }

  void read_rows(rows::Format format) {
    const auto reader =
        rows::open(path_, format, {.skip = [&](const char* reason) { sink_.skip(reason); }});
    position_ = reader.get();
    while (auto row = reader->next()) {
      Json made = Json::object();
      for (const auto& [name, each] : templates_)
        made[name] = each.render(*row, *reader).value_or("");
      row->update(made);
      if (rows::find_field(*row, "TARGET_CLASS") != nullptr) {
        add_translated_tests(*row);
      } else {
        add_prompt(*row);
      }
    }
    position_ = nullptr;
  }

  void add_prompt(const Json& object) {
    const std::string id = text(object, "task_id");
    const std::string stated = optional_text(object, "language");
    const std::string guessed = language_called(id.substr(0, id.find('/')));
    // Translations of HumanEval keep its ids, so such an id does not prove that the code is Python.
    const bool is_guess_unreliable = id.starts_with("HumanEval") && !language_.empty() &&
                                     text(object, "prompt").find("def ") == std::string::npos;
    CodeEntry& entry =
        add(CodeEntry::kPrompt, id,
            resolve_language(stated.empty() && !is_guess_unreliable ? guessed : stated));
    const Syntax syntax = syntax_of(entry.language);
    entry.prompt = text(object, "prompt");
    const Problem problem = source_code::problem_from_prompt(
        entry.prompt, text(object, "test"), optional_text(object, "entry_point"), syntax);
    if (problem.entry.empty() && syntax != Syntax::kOther) {
      position_->fail("the prompt does not end inside a function, so 'entry_point' must name one");
    }
    entry.tests = common::serialize(problem);
    const std::string solution = optional_text(object, "canonical_solution");
    if (!unicode::trimmed(solution).empty()) {
      entry.function = source_code::whole_function(problem, solution, syntax);
    }
  }

  void add_translated_tests(const Json& object) {
    constexpr std::string_view kTests = "_translated_tests";
    constexpr std::string_view kFunction = "_function";
    const size_t count_before = entries_.size();
    std::set<std::string> names;
    for (const auto& field : object.items()) names.insert(field.key());
    for (const std::string& name : names) {
      const bool is_tests = name.ends_with(kTests);
      if (!is_tests && !name.ends_with(kFunction)) continue;
      CodeEntry& entry = add(CodeEntry::kTranslatedTests, text(object, "TARGET_CLASS"),
                             name.substr(0, name.size() - (is_tests ? kTests : kFunction).size()));
      entry.mutation_score = number(object, "mutation_score");
      entry.asserts = number(object, "asserts_count");
      const std::string code = optional_text(object, name);
      if (!is_tests) {
        entry.function = code;
      } else if (const auto problem = source_code::problem_from_harness(code)) {
        entry.tests = common::serialize(*problem);
      } else if (!unicode::trimmed(code).empty()) {
        sink_.skip("tests with no TOFILL line");
      }
    }
    if (entries_.size() == count_before)
      position_->fail("no field is called LANG_translated_tests");
  }

  void read_function_lines() {
    textio::LineReader lines = common::open_lines(path_);
    position_ = &lines;
    while (const auto line = lines.next()) {
      const auto [id, function] = split_id(*line, lines);
      if (id.empty()) {
        sink_.skip("blank line");
      } else {
        add(CodeEntry::kFunctionLine, id, resolve_language("")).function = function;
      }
    }
    position_ = nullptr;
  }

  void read_harness() {
    textio::LineReader lines = common::open_lines(path_);
    std::string program;
    while (const auto line = lines.next()) {
      program.append(*line).append("\n");
      if (program.size() > th::kMaxTextBytes) lines.fail("the program " + th::too_long());
    }
    const std::optional<Problem> problem = source_code::problem_from_harness(program);
    if (!problem) {
      sink_.skip("file that is no JSON, no `ID | function` lines and has no TOFILL line");
      return;
    }
    position_ = &lines;
    const std::filesystem::path path(path_);
    CodeEntry& entry = add(CodeEntry::kHarness, path.stem().string(),
                           resolve_language(language_called(path.extension())));
    position_ = nullptr;
    entry.place = path_;
    entry.function = source_code::gold_function(*problem, syntax_of(entry.language));
    entry.tests = common::serialize(*problem);
  }

  std::string path_;
  std::string language_;
  const rows::Templates& templates_;
  const th::RecordSink& sink_;
  std::vector<CodeEntry> entries_;
  // The current reader, for the position in error messages.
  const textio::Position* position_ = nullptr;
};

}  // namespace

std::vector<CodeEntry> read_code_file(const th_file& file, const rows::Templates& templates,
                                      const th::RecordSink& sink) {
  return CodeReader(file, templates, sink).read();
}

}  // namespace datasets
