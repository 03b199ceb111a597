#include "host/eval/evaluator.hpp"

#include <trainhost/random.hpp>

#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/task/text_generator.hpp"

namespace trainhost {
namespace {

// Small enough to stay in a processor's cache.
constexpr int64_t kMicroBatchTokens = 2048;

void check_can_sample(const Task& task, const th_model_info& model) {
  const TaskConfig& config = task.config();
  if (config.eval_samples == 0 || logs_results(task)) return;
  if (model.abilities == TH_MODEL_BIDIRECTIONAL) {
    config.refuse("eval.samples", "needs a model that can generate text");
  }
  if (!task.directions()[0].to.empty() && config.eval_prompt.empty()) {
    config.refuse("eval.samples", "needs eval.metrics, or a source in eval.prompt");
  }
}

}  // namespace

Evaluator::Evaluator(Experiment& experiment, Datasets& data, ModelContext& context,
                     std::string split)
    : context_(context), seed_(experiment.config().run.seed), split_(std::move(split)) {
  for (const Task& task : context.tasks()) {
    check_can_sample(task, context.predictor().model().info());
    task.check_input(task.config().eval_prompt, task.section().key() + ".eval.prompt");
    if (task.config().eval_max_examples == 0) continue;
    for (const std::string& name : task.unused_data(data, split_)) {
      warn("{} does not score data.{}.{}, which has none of its directions", task.section().key(),
           name, split_);
    }
    for (const Direction& direction : task.directions()) {
      if (!sets_.emplace_back(experiment, data, context, task, direction, split_).has_data())
        sets_.pop_back();
    }
  }
}

std::map<std::string, bool> Evaluator::scores() const {
  std::map<std::string, bool> all;
  for (const EvalSet& set : sets_) {
    for (const auto& [name, higher_is_better] : set.scores()) {
      all[fmt::format("{}/{}/{}", split_, set.task().name(), name)] = higher_is_better;
      all[fmt::format("{}/{}/{}", split_, set.label(), name)] = higher_is_better;
    }
  }
  return all;
}

EvalReport Evaluator::run(int64_t step, std::optional<int64_t> micro_batch_tokens,
                          const fs::path& hypotheses) {
  const Interruptible interruptible;
  const NoGradients no_gradients;
  EvalReport report;
  for (const Task& task : context_.tasks()) {
    std::map<std::string, Mean> means;
    for (const EvalSet& set : sets_) {
      if (&set.task() != &task) continue;
      const EvalSet::Totals totals =
          set.evaluate(step, task.config().eval_max_examples.value_or(INT64_MAX),
                       micro_batch_tokens.value_or(kMicroBatchTokens));
      report_totals(set, totals, hypotheses, report.samples);
      for (const auto& [name, value] : set.score(totals)) {
        report.metrics.emplace_back(fmt::format("{}/{}/{}", split_, set.label(), name), value);
        if (task.directions().size() > 1) means[name] += {value, 1};
      }
    }
    for (const auto& [name, mean] : means) {
      report.metrics.emplace_back(fmt::format("{}/{}/{}", split_, task.name(), name), mean.value());
    }
    add_samples(task, step, report.samples);
  }
  return report;
}

void Evaluator::smoke_test(int64_t step) const {
  const NoGradients no_gradients;
  for (const EvalSet& set : sets_) {
    if (set.has_metrics()) set.score(set.evaluate(step, 1, kMicroBatchTokens));
  }
}

void Evaluator::report_totals(const EvalSet& set, const EvalSet::Totals& totals,
                              const fs::path& hypotheses, NamedTexts& samples) {
  if (!totals.counters.empty() && warned_of_.insert(&set).second) {
    warn("{}/{}: of {} records, {}", split_, set.label(), totals.examples,
         describe(totals.counters));
  }
  if (!hypotheses.empty() && context_.mesh().all.is_first()) {
    write_hypotheses(set, totals.results, hypotheses);
  }
  for (const std::string& text : totals.shown) {
    samples.emplace_back(fmt::format("{}/{}/sample", split_, set.label()), text);
  }
}

void Evaluator::write_hypotheses(const EvalSet& set, const std::vector<Record>& results,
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
  std::string name = fmt::format("{}.{}.txt", split_, set.label());
  std::ranges::replace(name, '/', '.');
  fs::create_directories(folder);
  write_atomically(folder / name, lines);
}

void Evaluator::add_samples(const Task& task, int64_t step, NamedTexts& samples) const {
  const std::vector<std::string> prompts(task.config().eval_samples, task.config().eval_prompt);
  if (prompts.empty() || logs_results(task)) return;
  TextGenerator::Settings settings{.config = context_.predictor().generation(),
                                   .key = th_random(th::subkey(seed_, "samples"), step)};
  settings.decoding.temperature = task.sampling().temperature;
  const auto sample = [&](const Direction& direction) {
    const TextGenerator generator(context_.predictor(), task, direction, settings);
    const std::string name = fmt::format("{}/sample", task.label(direction));
    const auto on_warning = [&](size_t /*line*/, const std::string& what) {
      warn("{}.eval.prompt: {}", task.section().key(), what);
    };
    NamedTexts own(prompts.size(), {name, direction.to.empty() ? prompts[0] : ""});
    Engine engine(context_.predictor());
    generator.submit(engine, prompts, 0, on_warning,
                     [&](size_t index, const std::vector<Completion>& completions) {
                       own[index].second += completions[0].text;
                     });
    engine.run();
    std::ranges::move(own, std::back_inserter(samples));
  };
  // Only the leader's replica needs them.
  context_.mesh().all.all_gather_result([&] {
    context_.predictor().block_runner().in_lockstep([&] {
      if (context_.mesh().replicas.is_first()) std::ranges::for_each(task.directions(), sample);
    });
    return Json();
  });
}

}  // namespace trainhost
