#include "host/train/evaluation.hpp"

#include <trainhost/random.hpp>

#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/train/generation.hpp"

namespace trainhost {
namespace {

void check_can_sample(const Task& task, const th_model_info& model) {
  const Section& section = task.section();
  if (section["eval.samples"] == 0 || shows_answers(task)) return;
  if (model.abilities == TH_MODEL_BIDIRECTIONAL) {
    section.refuse("eval.samples", "needs a model that can generate text");
  }
  if (!task.directions()[0].to.empty() && section.get<std::string>("eval.prompt").empty()) {
    section.refuse("eval.samples", "needs eval.metrics, or a source in eval.prompt");
  }
}

}  // namespace

Evaluator::Evaluator(Assembly& assembly, std::string split)
    : assembly_(assembly), split_(std::move(split)) {
  for (const Task& task : assembly.tasks) {
    check_can_sample(task, assembly.predictor.model.info());
    task.check_input(task.section()["eval.prompt"], task.section().key() + ".eval.prompt");
    if (task.section()["eval.max_examples"] == 0) continue;
    for (const std::string& name : task.unused_data(assembly.data, split_)) {
      warn("{} does not score data.{}.{}, which has none of its directions", task.section().key(),
           name, split_);
    }
    for (const Direction& direction : task.directions()) {
      if (!exams_.emplace_back(assembly, task, direction, split_).has_data()) exams_.pop_back();
    }
  }
}

std::map<std::string, bool> Evaluator::scores() const {
  std::map<std::string, bool> all;
  for (const Exam& exam : exams_) {
    for (const auto& [name, higher_is_better] : exam.scores()) {
      all[fmt::format("{}/{}/{}", split_, exam.task().name(), name)] = higher_is_better;
      all[fmt::format("{}/{}/{}", split_, exam.label(), name)] = higher_is_better;
    }
  }
  return all;
}

Evaluator::Report Evaluator::run(int64_t step, const fs::path& hypotheses) {
  const Interruptible interruptible;
  const NoGradients no_gradients;
  Report report;
  for (const Task& task : assembly_.tasks) {
    std::map<std::string, Mean> means;
    for (const Exam& exam : exams_) {
      if (&exam.task() != &task) continue;
      for (const auto& [name, value] : run_exam(exam, step, hypotheses, report.samples)) {
        report.numbers.emplace_back(fmt::format("{}/{}/{}", split_, exam.label(), name), value);
        if (task.directions().size() > 1) means[name] += {value, 1};
      }
    }
    for (const auto& [name, mean] : means) {
      report.numbers.emplace_back(fmt::format("{}/{}/{}", split_, task.name(), name), mean.value());
    }
    add_samples(task, step, report.samples);
  }
  return report;
}

void Evaluator::try_out(int64_t step) const {
  const NoGradients no_gradients;
  for (const Exam& exam : exams_) {
    if (exam.has_metrics()) exam.score(exam.sit(step, 1));
  }
}

Numbers Evaluator::run_exam(const Exam& exam, int64_t step, const fs::path& hypotheses,
                            Texts& samples) {
  const Exam::Totals totals =
      exam.sit(step, exam.task().section().find<int64_t>("eval.max_examples").value_or(INT64_MAX));
  if (!totals.tally.empty() && warned_of_.insert(&exam).second) {
    warn("{}/{}: of {} records, {}", split_, exam.label(), totals.examples, describe(totals.tally));
  }
  if (!hypotheses.empty() && assembly_.mesh.all.is_first()) {
    write_hypotheses(exam, totals.results, hypotheses);
  }
  for (const std::string& text : totals.shown) {
    samples.emplace_back(fmt::format("{}/{}/sample", split_, exam.label()), text);
  }
  return exam.score(totals);
}

void Evaluator::write_hypotheses(const Exam& exam, const std::vector<Record>& results,
                                 const fs::path& folder) const {
  std::string lines;
  for (const Record& result : results) {
    const Column* hypothesis = find_column(result, "hypothesis");
    if (hypothesis == nullptr) return;
    // To a metric a line break is a space, and in the file it would shift every later line.
    std::ranges::replace_copy_if(
        hypothesis->bytes, std::back_inserter(lines), [](char c) { return c == '\n' || c == '\r'; },
        ' ');
    lines += '\n';
  }
  if (lines.empty()) return;
  std::string name = fmt::format("{}.{}.txt", split_, exam.label());
  std::ranges::replace(name, '/', '.');
  fs::create_directories(folder);
  write_atomically(folder / name, lines);
}

void Evaluator::add_samples(const Task& task, int64_t step, Texts& samples) const {
  const std::vector<std::string> prompts(task.section().get<size_t>("eval.samples"),
                                         task.section()["eval.prompt"]);
  if (prompts.empty() || shows_answers(task)) return;
  Generator::Settings settings{
      .key = th_random(th::subkey(assembly_.experiment.seed(), "samples"), step)};
  settings.decoding.temperature = task.sampling().temperature;
  const auto sample = [&](const Direction& direction) {
    const Generator generator(assembly_.predictor, task, direction, settings);
    const std::string name = fmt::format("{}/sample", task.label(direction));
    const auto on_warning = [&](size_t /*line*/, const std::string& what) {
      warn("{}.eval.prompt: {}", task.section().key(), what);
    };
    for (const auto& completions : generator.complete(prompts, 0, on_warning)) {
      samples.emplace_back(name, (direction.to.empty() ? prompts[0] : "") + completions[0].text);
    }
  };
  // Only the leader's replica needs them.
  assembly_.mesh.all.exchange_made([&] {
    assembly_.predictor.chain().together([&] {
      if (assembly_.mesh.replicas.is_first()) std::ranges::for_each(task.directions(), sample);
    });
    return Json();
  });
}

}  // namespace trainhost
