#include "datasets/code_formats.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "datasets/identified_line.hpp"
#include "datasets/json_lines.hpp"
#include "runners/source/problem.hpp"
#include "runners/wire.hpp"

namespace datasets {
namespace {

using nlohmann::json;
using runners::Problem;
using runners::Syntax;
using runners::syntax_of;

// The language that a task id's prefix or a file's ending stands for, or "".
std::string language_called(std::string name) {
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
  for (char& letter : name) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  const auto found = kLanguages.find(name);
  return found == kLanguages.end() ? "" : found->second;
}

class CodeReader {
 public:
  CodeReader(const th_file& file, const th::RecordSink& sink)
      : lines_(file.path), language_(file.language), sink_(sink) {}

  std::vector<CodeEntry> read() && {
    LineReader peek(lines_.path());
    std::vector<std::string_view> words;
    for (std::optional<std::string_view> line; words.empty() && (line = peek.next());) {
      words = unicode::words(*line);
    }
    if (!words.empty() && words[0].starts_with('{')) {
      read_json();
    } else if (words.size() > 1 && words[1] == "|") {
      read_function_lines();
    } else {
      read_harness();
    }
    return std::move(entries_);
  }

 private:
  CodeEntry& add(CodeEntry::Format format, std::string_view id, const std::string& language) {
    return entries_.emplace_back(format, std::string(id), language,
                                 fmt::format("{}:{}", lines_.path(), lines_.number()));
  }

  // The config's language for the file, unless the data shows that to be a mistake.
  std::string language_given(const std::string& evident) const {
    if (language_.empty() && evident.empty()) {
      lines_.fail("its language is unknown: set lang, or give a table of files by language");
    }
    if (!language_.empty() && !evident.empty() && syntax_of(evident) != syntax_of(language_)) {
      lines_.fail(fmt::format("this problem is in {}, not in {}", evident, language_));
    }
    return language_.empty() ? evident : language_;
  }

  // Empty if it is null or absent.
  std::string optional_text(const json& object, const std::string& name) const {
    const auto found = object.find(name);
    if (found == object.end() || found->is_null()) return "";
    return std::string(string_in(*found, name, lines_));
  }

  std::string text(const json& object, const std::string& name) const {
    if (!object.contains(name)) {
      std::string names;
      for (const auto& field : object.items()) names += fmt::format(" '{}'", field.key());
      lines_.fail(fmt::format("no field '{}'; the line has{}", name, unicode::excerpt(names)));
    }
    const json& value = object[name];
    return value.is_number_integer() ? value.dump() : std::string(string_in(value, name, lines_));
  }

  std::optional<float> number(const json& object, const std::string& name) const {
    const auto found = object.find(name);
    if (found == object.end() || found->is_null()) return std::nullopt;
    if (!found->is_number()) lines_.fail(fmt::format("the field '{}' is not a number", name));
    return found->get<float>();
  }

  void read_json() {
    while (const auto object = next_object(lines_, sink_)) {
      if (object->contains("TARGET_CLASS")) {
        add_translated_tests(*object);
      } else {
        add_prompt(*object);
      }
    }
  }

  void add_prompt(const json& object) {
    const std::string id = text(object, "task_id");
    const std::string stated = optional_text(object, "language");
    const std::string guessed = language_called(id.substr(0, id.find('/')));
    // Translations of HumanEval keep its ids.
    const bool is_weak = id.starts_with("HumanEval") && !language_.empty() &&
                         text(object, "prompt").find("def ") == std::string::npos;
    CodeEntry& entry =
        add(CodeEntry::kPrompt, id, language_given(stated.empty() && !is_weak ? guessed : stated));
    const Syntax syntax = syntax_of(entry.language);
    entry.prompt = text(object, "prompt");
    const Problem problem = runners::problem_from_prompt(
        entry.prompt, text(object, "test"), optional_text(object, "entry_point"), syntax);
    if (problem.entry.empty() && syntax != Syntax::kOther) {
      lines_.fail("the prompt does not end inside a function, so 'entry_point' must name one");
    }
    entry.tests = runners::wire::pack(problem);
    const std::string solution = optional_text(object, "canonical_solution");
    if (!unicode::trimmed(solution).empty()) {
      entry.function = runners::whole_function(problem, solution, syntax);
    }
  }

  void add_translated_tests(const json& object) {
    constexpr std::string_view kTests = "_translated_tests";
    constexpr std::string_view kFunction = "_function";
    const size_t count_before = entries_.size();
    for (const auto& field : object.items()) {
      const std::string& name = field.key();
      const bool is_tests = name.ends_with(kTests);
      if (!is_tests && !name.ends_with(kFunction)) continue;
      CodeEntry& entry = add(CodeEntry::kTranslatedTests, text(object, "TARGET_CLASS"),
                             name.substr(0, name.size() - (is_tests ? kTests : kFunction).size()));
      entry.mutation_score = number(object, "mutation_score");
      entry.asserts = number(object, "asserts_count");
      const std::string code = optional_text(object, name);
      if (!is_tests) {
        entry.function = code;
      } else if (const auto problem = runners::problem_from_harness(code)) {
        entry.tests = runners::wire::pack(*problem);
      } else if (!unicode::trimmed(code).empty()) {
        sink_.skip("tests with no TOFILL line");
      }
    }
    if (entries_.size() == count_before) lines_.fail("no field is called LANG_translated_tests");
  }

  void read_function_lines() {
    while (const auto line = lines_.next()) {
      const auto [id, function] = split_id(*line, lines_);
      if (id.empty()) {
        sink_.skip("blank line");
      } else {
        add(CodeEntry::kFunctionLine, id, language_given("")).function = function;
      }
    }
  }

  void read_harness() {
    std::string program;
    while (const auto line = lines_.next()) program.append(*line).append("\n");
    const std::optional<Problem> problem = runners::problem_from_harness(program);
    if (!problem) {
      sink_.skip("file that is no JSON, no `ID | function` lines and has no TOFILL line");
      return;
    }
    const std::filesystem::path path(lines_.path());
    CodeEntry& entry = add(CodeEntry::kHarness, path.stem().string(),
                           language_given(language_called(path.extension())));
    entry.place = lines_.path();
    entry.function = runners::gold_function(*problem, syntax_of(entry.language));
    entry.tests = runners::wire::pack(*problem);
  }

  LineReader lines_;
  std::string language_;
  const th::RecordSink& sink_;
  std::vector<CodeEntry> entries_;
};

}  // namespace

std::vector<CodeEntry> read_code_file(const th_file& file, const th::RecordSink& sink) {
  return CodeReader(file, sink).read();
}

}  // namespace datasets
