// trainhost make-tests
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <future>
#include <set>

#include "common/unicode.hpp"
#include "host/cli/command.hpp"
#include "host/config/experiment.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/support/metrics.hpp"
#include "host/support/signals.hpp"
#include "host/support/text.hpp"
#include "tools/make_tests/harness.hpp"

namespace make_tests {
namespace {

namespace fs = std::filesystem;
using trainhost::Arguments;
using trainhost::note;
using trainhost::refuse;
using trainhost::with_commas;

using Drivers = std::map<Syntax, Driver>;

constexpr std::pair<const char*, Syntax> kLanguages[] = {
    {"python", Syntax::kPython}, {"cpp", Syntax::kCpp}, {"java", Syntax::kJava}};
// The default of self_training's min_mutation_score.
constexpr double kGoodScore = 0.9;
constexpr size_t kFunctionsPerNote = 100;

// What became of one function: a row of the output, or else the reason why there is none.
struct Result {
  Json row;
  std::optional<Skipped> skipped{};
};

std::vector<fs::path> input_files(const std::vector<std::string>& operands) {
  std::vector<fs::path> files;
  for (const fs::path operand : operands) {
    if (!fs::exists(operand)) refuse("there are no functions at {}", operand);
    const size_t count_before = files.size();
    if (!fs::is_directory(operand)) files.push_back(operand);
    for (const char* name : {"train.jsonl", "valid.jsonl", "test.jsonl"}) {
      if (fs::exists(operand / name)) files.push_back(operand / name);
    }
    if (files.size() == count_before) {
      refuse("the folder {} has no train.jsonl. Make one with extract-functions.", operand);
    }
  }
  return files;
}

// It is checked before the work, which may take hours.
void check_writable(const fs::path& path) {
  if (fs::exists(path) && !(fs::is_regular_file(path) && fs::is_empty(path))) {
    std::string line;
    if (fs::is_regular_file(path)) {
      std::ifstream file(path);
      th::read_line(file, line);
    }
    if (!trainhost::parse_object<Json>(line).contains("survivors")) {
      refuse("{} holds other data than make-tests writes. Move it, or name another file.", path);
    }
  }
  if (access(fs::absolute(path).parent_path().c_str(), W_OK) != 0) {
    refuse("cannot write {}: {}", path, trainhost::errno_text());
  }
}

Drivers drivers_for(const std::vector<Function>& functions, const Arguments& arguments) {
  Json tables;
  for (const auto& [name, syntax] : kLanguages) tables["runner"][name] = Json::object();
  trainhost::Document document = trainhost::Document::from_resolved(tables, "make-tests");
  document.set(arguments.all("set"));
  trainhost::Experiment experiment(std::move(document));
  Drivers drivers;
  for (const auto& [name, syntax] : kLanguages) {
    const trainhost::Section& runner = experiment.implied("runner", name);
    if (std::ranges::count(functions, syntax, &Function::syntax) == 0) continue;
    try {
      drivers.try_emplace(syntax, runner, syntax);
    } catch (const th::OptionError& error) {
      runner.refuse(error.option(), error.what());
    }
  }
  return drivers;
}

Json describe_mutant(const Function& function, const Mutant& mutant) {
  const std::string_view before = std::string_view(function.code).substr(0, mutant.offset);
  return {{"line", 1 + std::ranges::count(before, '\n')},
          {"from", function.code.substr(mutant.offset, mutant.length)},
          {"to", std::string(unicode::trimmed(mutant.replacement))}};
}

Json row_for(const Function& function, const Suite& suite) {
  Json row{{"TARGET_CLASS", function.id}, {function.language + "_function", function.code},
           {"mutation_score", nullptr},   {"asserts_count", suite.cases.size()},
           {"mutants", suite.mutants()},  {"survivors", Json::array()}};
  if (suite.mutants() > 0) {
    row["mutation_score"] =
        static_cast<double>(suite.killed) / static_cast<double>(suite.mutants());
  }
  for (const Mutant& each : suite.survivors) {
    row["survivors"].push_back(describe_mutant(function, each));
  }
  for (const auto& [name, syntax] : kLanguages) {
    row[fmt::format("{}_translated_tests", name)] = harness_for(function, suite, syntax);
  }
  return row;
}

std::vector<Result> test_all(const std::vector<Function>& functions, const Drivers& drivers,
                             const SearchOptions& options, int64_t jobs) {
  std::vector<Result> results(functions.size());
  std::set<std::string_view> ids;
  for (size_t i = 0; i < functions.size(); ++i) {
    if (!ids.insert(functions[i].id).second) results[i].skipped.emplace("with another's id");
  }
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    std::map<Syntax, Executor> executors;
    for (const auto& [syntax, driver] : drivers) executors.try_emplace(syntax, driver);
    for (size_t i = next++; i < functions.size(); i = next++) {
      if (i > 0 && i % kFunctionsPerNote == 0) note("{} of {} functions", i, functions.size());
      const Function& function = functions[i];
      if (results[i].skipped) continue;
      try {
        results[i].row =
            row_for(function, search_for_suite(function, executors.at(function.syntax()), options));
      } catch (const Skipped& skipped) {
        results[i].skipped = skipped;
      } catch (...) {
        next = functions.size();
        throw;
      }
    }
  };
  std::vector<std::future<void>> workers;
  for (int64_t job = 0; job < jobs; ++job) workers.push_back(std::async(std::launch::async, work));
  for (std::future<void>& worker : workers) worker.get();
  return results;
}

int make_tests(const Arguments& arguments) {
  const std::optional<std::string> out = arguments.text("out");
  if (!out) refuse("make-tests needs --out FILE");
  SearchOptions options;
  options.inputs = arguments.integer("inputs", 1).value_or(options.inputs);
  options.seed = arguments.integer("seed", 0, INT64_MAX).value_or(options.seed);
  const int64_t jobs = arguments.integer("jobs", 1, 4096).value_or(trainhost::allowed_cores());
  trainhost::exit_on_signals();
  const std::vector<Function> functions = read_functions(input_files(arguments.operands));
  check_writable(*out);
  const std::vector<Result> results =
      test_all(functions, drivers_for(functions, arguments), options, jobs);

  std::string lines;
  int64_t written = 0;
  int64_t good = 0;
  trainhost::Counters skips;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [row, skipped] = results[i];
    if (!skipped) {
      lines += trainhost::json_text(row) + "\n";
      ++written;
      good += row["mutation_score"].is_number() && row["mutation_score"] >= kGoodScore ? 1 : 0;
      continue;
    }
    ++skips[skipped->what()];
    if (arguments.has("verbose")) {
      note("{} is among the functions {}. {:.200}", functions[i].id, skipped->what(),
           trainhost::one_line(skipped->detail));
    }
  }
  for (const auto& [reason, count] : skips) {
    note("skipped functions {}: {}", reason, with_commas(count));
  }
  if (written == 0) refuse("none of the {} functions could be given tests", functions.size());
  trainhost::write_atomically(fs::absolute(*out), lines);
  note("wrote tests for {} of {} functions, of which {} have a mutation score of at least {}",
       with_commas(written), with_commas(std::ssize(functions)), with_commas(good), kGoodScore);
  return 0;
}

}  // namespace
}  // namespace make_tests

int main(int argc, char** argv) {
  return trainhost::run_as_helper(trainhost::make_tests_command(), make_tests::make_tests,
                                  {argv + 1, argv + argc});
}
