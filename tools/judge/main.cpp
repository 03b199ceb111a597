// trainhost judge
#include <sstream>
#include <textio/line_reader.hpp>
#include <trainhost/runner.hpp>

#include "host/cli/command.hpp"
#include "host/cli/lines.hpp"
#include "host/data/dataset.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/support/streams.hpp"
#include "host/support/text.hpp"
#include "host/task/runners.hpp"

namespace trainhost {
namespace {

struct Problem {
  std::string tests;
  int64_t samples = 0;
  int64_t passes = 0;
};
using Problems = std::map<std::string, Problem>;

struct Sample {
  std::string id;
  std::string candidate;
};

std::vector<std::string> files_at(const fs::path& path) {
  if (!fs::exists(path)) refuse("there are no problems at {}", path);
  if (!fs::is_directory(path)) return {fs::absolute(path)};
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(path))) {
    if (entry.is_regular_file() && entry.file_size() > 0) files.push_back(entry.path());
  }
  if (files.empty()) refuse("the folder {} has no files", path);
  std::ranges::sort(files);
  return files;
}

// The command line as a config, with the tables [runner.NAME] and [data.problems].
Document document_for(const Arguments& arguments, const std::string& name) {
  const std::optional<std::string> config = arguments.text("config");
  Json runner = config ? Json::object() : Json{{"runner", {{name, Json::object()}}}};
  Document document = config ? Document::load(*config) : Document::from_resolved(runner, "judge");
  document.replace(
      "data", {{"problems", {{"plugin", "code"}, {"train", files_at(arguments.operands[0])}}}});
  std::vector<std::string> changes = arguments.all("set");
  for (const char* flag : {"jobs", "timeout"}) {
    if (const auto value = arguments.text(flag))
      changes.push_back(fmt::format("runner.{}.{}={}", name, flag, *value));
  }
  if (arguments.has("tokenized")) changes.push_back(fmt::format("runner.{}.tokenized=true", name));
  document.set(changes);
  if (arguments.has(kTrustFlag.name)) document.trust_run();
  return document;
}

// Returns the problems' own solutions.
std::vector<Sample> read_problems(const Section& data, const std::string& language,
                                  Problems& problems) {
  const Cache cache("");
  const std::vector<std::string> splits{"train"};
  std::vector<Sample> solutions;
  Counters untested;
  Counters skipped =
      Dataset(data, cache, splits).read({"train"}, [&](const th_record& given, uint32_t /*flags*/) {
        const th::Record record(given);
        const std::string id(record.text("id"));
        const std::string_view tests = th::problem_of(record, language);
        if (tests.empty()) {
          ++untested["problem with no tests in " + language];
          return;
        }
        problems[id].tests = tests;
        solutions.emplace_back(
            id, std::string(record.has(language.c_str()) ? record.text(language.c_str()) : ""));
      });
  skipped.merge(untested);
  if (problems.empty()) refuse("no problem has tests in {}", language);
  if (!skipped.empty()) warn("left out: {}", describe(skipped));
  return solutions;
}

std::vector<Sample> read_samples(const std::string& path, const Problems& problems) {
  std::vector<Sample> samples;
  for (textio::LineReader lines(path, textio::open_file(path)); const auto line = lines.next();) {
    if (is_blank(*line)) continue;
    const auto sample = parse_object<Json>(*line);
    const Json& id = member(sample, "task_id");
    // CodeGeeX calls it "generation".
    const Json& completion =
        member(sample, sample.contains("completion") ? "completion" : "generation");
    if (!(id.is_string() || id.is_number_integer()) || !completion.is_string()) {
      lines.fail(
          "each line must be a JSON object with the texts 'task_id' and 'completion' or "
          "'generation'");
    }
    samples.emplace_back(id.is_string() ? id.get<std::string>() : id.dump(),
                         completion.get<std::string>());
    if (!problems.contains(samples.back().id)) {
      lines.fail(fmt::format("there is no problem '{}'. Ids look like '{}'", samples.back().id,
                             problems.begin()->first));
    }
  }
  if (samples.empty()) refuse("{} has no samples", path);
  return samples;
}

std::vector<int64_t> chosen_ks(const Arguments& arguments, const Problems& problems) {
  const auto fewest =
      std::ranges::min_element(problems, {}, [](const auto& each) { return each.second.samples; });
  std::vector<int64_t> ks;
  for (const std::string& list : arguments.all("k")) {
    std::istringstream items(list);
    for (std::string item; std::getline(items, item, ',');) {
      ks.push_back(Arguments{.flags = {{"k", {item}}}}.integer("k", 1).value_or(1));
      if (ks.back() > fewest->second.samples) {
        refuse("pass@{0} needs {0} samples of each problem, but '{1}' has {2}", ks.back(),
               fewest->first, fewest->second.samples);
      }
    }
  }
  for (int64_t k = 1; !arguments.has("k") && k <= std::min<int64_t>(fewest->second.samples, 100);
       k *= 10) {
    ks.push_back(k);
  }
  return ks;
}

// The chance that k of a problem's samples, drawn without replacement, hold one that passes.
double pass_at(int64_t k, const Problems& problems) {
  double sum = 0;
  for (const auto& [id, problem] : problems) {
    double all_fail = 1;
    for (int64_t i = 0; i < k && all_fail > 0; ++i) {
      all_fail *= static_cast<double>(problem.samples - problem.passes - i) /
                  static_cast<double>(problem.samples - i);
    }
    sum += 1 - all_fail;
  }
  return sum / static_cast<double>(problems.size());
}

// Prints each verdict as it comes, and counts them.
Counters judge_samples(const Runner& runner, const std::vector<Sample>& samples,
                       Problems& problems) {
  std::vector<th::Trial> trials;
  for (const Sample& sample : samples)
    trials.push_back({problems.at(sample.id).tests, sample.candidate});
  Counters verdicts;
  auto sample = samples.begin();
  th::Judge(runner.as_abi()).judge(trials, [&](const th::Ruling& ruling) {
    const std::string& id = sample++->id;
    problems.at(id).passes += ruling.passed() ? 1 : 0;
    ++verdicts[th_verdict_name(ruling.verdict)];
    print_line(json_text({{"task_id", id},
                          {"verdict", th_verdict_name(ruling.verdict)},
                          {"detail", ruling.detail}}));
    flush_stdout();
  });
  return verdicts;
}

int judge(const Arguments& arguments) {
  const std::optional<std::string> name = arguments.text("runner");
  if (!name) refuse("judge needs --runner NAME, such as python, cpp or java");
  exit_on_signals();
  start_tensor_runtime(allowed_cores(), false);
  Experiment experiment(document_for(arguments, *name));
  const Section& section = experiment.implied("runner", *name);
  const std::string language = section.as<RunnerConfig>().lang.value_or(*name);
  Section& data = experiment.implied("data", "problems");
  data.record_default("lang", language);

  Problems problems;
  std::vector<Sample> samples = read_problems(data, language, problems);
  if (const auto path = arguments.text("samples")) samples = read_samples(*path, problems);
  for (const Sample& sample : samples) ++problems.at(sample.id).samples;
  const size_t unsampled =
      std::erase_if(problems, [](const auto& each) { return each.second.samples == 0; });
  if (unsampled > 0) warn("{} problems have no sample, and do not count", with_commas(unsampled));
  const std::vector<int64_t> ks = chosen_ks(arguments, problems);

  Runner runner(section);
  runner.start();
  defer_signals();
  try {
    const Interruptible interruptible;
    const Counters verdicts = judge_samples(runner, samples, problems);
    note("{} samples of {} problems: {}", with_commas(samples.size()), with_commas(problems.size()),
         describe(verdicts));
  } catch (const th::Error& error) {
    if (error.code() != TH_ERROR_INTERRUPTED) throw;
    return kExitStopped;
  }
  for (const int64_t k : ks) note("pass@{} {:.4f}", k, pass_at(k, problems));
  return 0;
}

}  // namespace
}  // namespace trainhost

int main(int argc, char** argv) {
  return trainhost::run_as_helper(trainhost::judge_command(), trainhost::judge,
                                  {argv + 1, argv + argc});
}
