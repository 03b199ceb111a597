// Programming problems: functions and their unit tests, joined across languages.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <trainhost/runner.h>

#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "datasets/add_record.hpp"
#include "datasets/code_formats.hpp"

namespace {

using datasets::CodeEntry;
using Names = std::vector<std::string>;

// One problem in all its languages. It points into the entries.
struct Row {
  std::string_view id;
  // Where it is first mentioned.
  std::string_view place;
  std::map<std::string, std::string_view> functions{};
  std::map<std::string, std::string_view> prompts{};
  std::map<std::string, std::string_view> tests{};
  float mutation_score = NAN;
  float asserts = NAN;
};

// The entries of all files, as rows in the order of their first mention.
class Table {
 public:
  Table(const std::vector<CodeEntry>& entries, const th::RecordSink& sink) {
    std::set<std::string> prompt_languages;
    for (const CodeEntry& entry : entries) {
      if (entry.format == CodeEntry::kPrompt) prompt_languages.insert(entry.language);
      if (entry.format == CodeEntry::kFunctionLine) listed_languages_.insert(entry.language);
    }
    joins_by_number_ = prompt_languages.size() > 1;
    for (const CodeEntry& entry : entries) {
      if (entry.format != CodeEntry::kTranslatedTests) add(entry);
    }
    // If there are `ID | function` lines, they decide which problems exist, and a file of tests is
    // only a look-up table. All splits can then share one file of tests.
    std::set<std::string_view> unused;
    for (const CodeEntry& entry : entries) {
      if (entry.format != CodeEntry::kTranslatedTests) continue;
      if (listed_languages_.empty() || index_.contains(entry.id)) {
        add(entry);
      } else if (unused.insert(entry.id).second) {
        sink.skip("tests for no function");
      }
    }
  }

  std::vector<Row> rows;
  std::set<std::string> with_functions;
  std::set<std::string> with_prompts;
  std::set<std::string> with_tests;
  bool has_mutation_scores = false;
  bool has_asserts = false;

 private:
  void add(const CodeEntry& entry) {
    std::string_view id = entry.id;
    if (joins_by_number_ && entry.format == CodeEntry::kPrompt) id.remove_prefix(id.rfind('/') + 1);
    const auto [found, is_new] = index_.try_emplace(id, rows.size());
    Row& row = is_new ? rows.emplace_back(id, entry.place) : rows[found->second];
    const auto fill = [&](auto& cells, std::string_view value, std::set<std::string>& languages) {
      if (value.empty()) return;
      if (!cells.emplace(entry.language, value).second) {
        throw th::InputError(fmt::format("{}: the problem '{}' is given twice in {}", entry.place,
                                         entry.id, entry.language));
      }
      languages.insert(entry.language);
    };
    const bool is_superseded =
        entry.format != CodeEntry::kFunctionLine && listed_languages_.contains(entry.language);
    if (!is_superseded) fill(row.functions, entry.function, with_functions);
    fill(row.prompts, entry.prompt, with_prompts);
    fill(row.tests, entry.tests, with_tests);
    row.mutation_score = entry.mutation_score.value_or(row.mutation_score);
    row.asserts = entry.asserts.value_or(row.asserts);
    has_mutation_scores |= entry.mutation_score.has_value();
    has_asserts |= entry.asserts.has_value();
  }

  std::unordered_map<std::string_view, size_t> index_;
  std::set<std::string> listed_languages_;
  bool joins_by_number_ = false;
};

void require(const char* option, const std::string& language, const std::set<std::string>& known) {
  if (known.contains(language)) return;
  throw th::OptionError(option,
                        fmt::format("names '{}', but the files have {}", language,
                                    known.empty() ? "none" : fmt::format("only {}", known)));
}

class Code {
 public:
  explicit Code(const th::Host& host)
      : solutions_(host.find<Names>("solutions")),
        prompt_(host.find<std::string>("prompt")),
        templates_(rows::templates_of(host)) {}

  void describe(th_dataset_info& info) const { info.flags = TH_DATASET_ALIGNED; }

  void read(th::Files files, const th::RecordSink& sink) const {
    std::vector<CodeEntry> entries;
    for (const th_file& file : files) {
      std::ranges::move(datasets::read_code_file(file, templates_, sink),
                        std::back_inserter(entries));
    }
    Table table(entries, sink);
    if (table.rows.empty()) {
      throw th::InputError(fmt::format(
          "{}{} holds no problem: expected JSON lines, `ID | function` lines, or a program with a "
          "TOFILL line",
          files[0].path, files.size() > 1 ? ", like the other files," : ""));
    }
    std::set<std::string> shown = table.with_functions;
    if (solutions_) shown = {solutions_->begin(), solutions_->end()};
    for (const std::string& language : shown) require("solutions", language, table.with_functions);
    if (prompt_) require("prompt", *prompt_, table.with_prompts);
    std::map<std::string, std::string> test_columns;
    for (const std::string& language : table.with_tests) {
      test_columns[language] = TH_COLUMN_TESTS_PREFIX + language;
    }

    for (Row& row : table.rows) {
      std::vector<th_column> columns{th::column("id", row.id)};
      for (const std::string& language : shown) {
        columns.push_back(th::text_column(language.c_str(), row.functions[language]));
      }
      if (prompt_) columns.push_back(th::text_column("prompt", row.prompts[*prompt_]));
      for (const auto& [language, name] : test_columns) {
        columns.push_back(th::column(name.c_str(), row.tests[language]));
      }
      if (table.has_mutation_scores) {
        columns.push_back({"mutation_score", TH_F32, &row.mutation_score, 1});
      }
      if (table.has_asserts) columns.push_back({"asserts", TH_F32, &row.asserts, 1});
      datasets::add_record(sink, columns, [&] { return std::string(row.place); });
    }
  }

 private:
  std::optional<Names> solutions_;
  std::optional<std::string> prompt_;
  rows::Templates templates_;
};

}  // namespace

TH_EXPORT(th::dataset<Code>({
    .name = "code",
    .summary =
        "Functions with unit tests: HumanEval, MBXP, TransCoder's harnesses, CodeGen's tests",
    .options =
        {
            th::option("solutions", TH_OPTION_STRING, nullptr,
                       "The languages whose functions are columns; by default all that have any",
                       nullptr, TH_OPTION_LIST),
            th::option("prompt", TH_OPTION_STRING, nullptr,
                       "The language whose prompts become the column `prompt`"),
            rows::kTemplateOption,
        },
}))
