#include "host/train/evaluation.hpp"

#include <trainhost/random.hpp>

#include "host/support/messages.hpp"
#include "host/support/signals.hpp"
#include "host/train/generation.hpp"

namespace trainhost {
namespace {

// A request is large enough to decode quickly; a pass, small enough to stay in the cache.
constexpr int64_t kRequestRecords = 256;
constexpr int64_t kRequestTokens = 16384;
constexpr int64_t kPassTokens = 2048;
// Where eval.samples is for a metric, it says nothing of how many answers to log.
constexpr size_t kShownOfSampled = 2;

// Whether a task's samples are its first answers, as opposed to continuations of eval.prompt.
bool shows_answers(const Task& task) {
  return !task.section()["eval.metrics"].empty() &&
         task.section().get<std::string>("eval.prompt").empty();
}

std::string as_text(const Record& result) {
  std::vector<std::string> lines;
  for (const Column& column : result) {
    if (column.dtype == TH_U8) {
      lines.push_back(fmt::format("{}: {}", column.name, th::text_of(column.view())));
    }
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

void add_sampled_hypotheses(const Task& task, Request request, std::vector<Record>& results) {
  constexpr std::string_view kHypothesis = "hypothesis";
  request.decoding = task.sampling();
  Answers sampled = task.evaluate(request);
  for (size_t i = 0; i < results.size(); ++i) {
    for (Column& column : sampled.results[i]) {
      if (!column.name.starts_with(kHypothesis)) continue;
      column.name.replace(0, kHypothesis.size(), "sample");
      results[i].push_back(std::move(column));
    }
  }
}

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
    if (task.section()["eval.max_examples"] == 0) continue;
    for (const std::string& name : task.unused_data(assembly.data, split_)) {
      warn("{} does not score data.{}.{}, which has none of its directions", task.section().key(),
           name, split_);
    }
    for (const Direction& direction : task.directions()) add_job(task, direction);
  }
}

void Evaluator::add_job(const Task& task, const Direction& direction) {
  Job job{&task, direction};
  for (const Data::Selection& selection : task.select(assembly_.data, direction, split_)) {
    job.corpora.push_back(
        assembly_.data.open(selection, task.info(), assembly_.predictor.vocabulary));
  }
  for (const std::string& name : task.section().get<std::vector<std::string>>("eval.metrics")) {
    if (task.plugin().table().evaluate == nullptr) {
      task.section().refuse("eval.metrics", "is set, but this task gives no answers to score");
    }
    // Without data it is only looked up, so that a misspelt name is still refused.
    const Section& metric = assembly_.experiment.implied("metric", name);
    if (!job.corpora.empty()) job.metrics.emplace_back(metric, task, direction, assembly_.runners);
  }
  if (!job.corpora.empty()) jobs_.push_back(std::move(job));
}

std::map<std::string, bool> Evaluator::scores() const {
  std::map<std::string, bool> all;
  for (const Job& job : jobs_) {
    std::map<std::string, bool> own = job.task->measures();
    own["loss"] = false;
    if (!job.task->has_own_loss()) own.insert({{"ppl", false}, {"acc", true}});
    for (const Metric& metric : job.metrics)
      own.insert(metric.scores().begin(), metric.scores().end());
    for (const auto& [name, higher_is_better] : own) {
      all[fmt::format("{}/{}/{}", split_, job.task->name(), name)] = higher_is_better;
      all[fmt::format("{}/{}/{}", split_, job.task->label(job.direction), name)] = higher_is_better;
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
    for (Job& job : jobs_) {
      if (job.task != &task) continue;
      for (const auto& [name, value] : run_job(job, step, hypotheses, report.samples)) {
        report.numbers.emplace_back(
            fmt::format("{}/{}/{}", split_, task.label(job.direction), name), value);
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
  for (const Job& job : jobs_) {
    if (!job.metrics.empty()) score(job, gather(job, step, 1));
  }
}

Numbers Evaluator::run_job(Job& job, int64_t step, const fs::path& hypotheses,
                           Texts& samples) const {
  const Section& section = job.task->section();
  const std::string label = job.task->label(job.direction);
  const Totals totals =
      gather(job, step, section.find<uint64_t>("eval.max_examples").value_or(UINT64_MAX));
  if (!totals.tally.empty() && !std::exchange(job.has_warned, true)) {
    warn("{}/{}: of {} records, {}", split_, label, totals.examples, describe(totals.tally));
  }
  if (!hypotheses.empty()) write_hypotheses(job, totals.results, hypotheses);
  samples.insert(samples.end(), totals.samples.begin(), totals.samples.end());
  return score(job, totals);
}

Evaluator::Totals Evaluator::gather(const Job& job, int64_t step, uint64_t wanted) const {
  const Section& section = job.task->section();
  // A coupled loss depends on the batch's size, so it gets the one that it trains with.
  const bool is_coupled = job.task->has_flag(TH_TASK_COUPLED);
  const int64_t max_records =
      is_coupled ? section.find<int64_t>("batch_size").value_or(INT64_MAX) : kRequestRecords;
  const int64_t max_tokens =
      is_coupled ? section.find<int64_t>("batch_tokens").value_or(INT64_MAX) : kRequestTokens;
  // The noise is the same at every step, so that scores can be compared.
  const uint64_t key =
      th::subkey(th::subkey(assembly_.experiment.seed(), split_), job.task->label(job.direction));

  Request request{.direction = job.direction, .step = step, .decoding = job.task->decoding()};
  Totals totals;
  uint64_t taken = 0;
  int64_t tokens = 0;
  for (const auto& corpus : job.corpora) {
    for (uint64_t index = 0; index < corpus->size() && taken < wanted; ++index) {
      if (std::ssize(request.records) == max_records || tokens >= max_tokens) {
        add_request(job, request, totals);
        request.records.clear();
        request.keys.clear();
        tokens = 0;
      }
      request.records.push_back(corpus->at(index, 0));
      request.keys.push_back(th_random(key, taken++));
      tokens += corpus->tokens_in(index);
    }
  }
  add_request(job, request, totals);
  return totals;
}

void Evaluator::add_request(const Job& job, const Request& request, Totals& totals) const {
  const Task& task = *job.task;
  const Answers prepared = task.prepare(request);
  const int64_t pass_tokens =
      task.has_flag(TH_TASK_COUPLED)
          ? INT64_MAX
          : assembly_.experiment["train"].find<int64_t>("micro_batch_tokens").value_or(kPassTokens);
  for (const Batch& batch : pack_batches(prepared.examples, pass_tokens, false, 0)) {
    check_interrupt();
    const Forward forward(assembly_.predictor.model, batch);
    const Forward::Score score =
        task.has_own_loss() ? Forward::Score{task.loss(forward).item()} : forward.score();
    totals.loss.sum += score.loss;
    totals.correct += score.correct;
  }
  for (const Example& example : prepared.examples) {
    totals.loss.count +=
        task.has_own_loss() ? example.count : static_cast<double>(example.label_count());
    totals.labels += example.label_count();
  }
  totals.examples += std::ssize(request.records);

  Answers evaluated = job.metrics.empty() ? Answers{} : answer(job, request, totals);
  std::ranges::move(evaluated.results, std::back_inserter(totals.results));
  std::set<std::pair<size_t, std::string>> tallies;
  for (const Answers* answers : {&prepared, &std::as_const(evaluated)}) {
    for (const auto& [name, mean] : answers->measures) totals.measures[name] += mean;
    tallies.insert(answers->tallies.begin(), answers->tallies.end());
  }
  for (const auto& [record, what] : tallies) ++totals.tally[what];
}

// The task's answers, with all that the metrics read.
Answers Evaluator::answer(const Job& job, const Request& request, Totals& totals) const {
  const Task& task = *job.task;
  const bool wants_samples = std::ranges::any_of(job.metrics, &Metric::wants_samples);
  const size_t asked = shows_answers(task) ? task.section().get<size_t>("eval.samples") : 0;
  const size_t shown = wants_samples ? std::min(asked, kShownOfSampled) : asked;
  Answers answers = task.evaluate(request);
  for (size_t i = 0; i < answers.results.size(); ++i) {
    Record& result = answers.results[i];
    if (totals.samples.size() < shown) {
      totals.samples.emplace_back(fmt::format("{}/{}/sample", split_, task.label(job.direction)),
                                  as_text(result));
    }
    for (const Column& column : request.records[i]) {
      if (column.dtype == TH_U8 && find_column(result, column.name) == nullptr) {
        result.push_back(column);
      }
    }
  }
  if (wants_samples) add_sampled_hypotheses(task, request, answers.results);
  return answers;
}

Numbers Evaluator::score(const Job& job, const Totals& totals) {
  Numbers numbers;
  if (totals.loss.count > 0) numbers.emplace_back("loss", totals.loss.value());
  if (totals.loss.count > 0 && !job.task->has_own_loss()) {
    numbers.insert(numbers.end(), {{"ppl", std::exp(totals.loss.value())},
                                   {"acc", totals.correct / totals.loss.count}});
  }
  numbers.emplace_back("examples", totals.examples);
  numbers.emplace_back("tokens", totals.labels);
  for (const auto& [name, mean] : totals.measures) {
    if (mean.count > 0) numbers.emplace_back(name, mean.value());
  }
  for (const Metric& metric : job.metrics) {
    std::ranges::move(metric.score(totals.results), std::back_inserter(numbers));
  }
  return numbers;
}

void Evaluator::write_hypotheses(const Job& job, const std::vector<Record>& results,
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
  std::string name = fmt::format("{}.{}.txt", split_, job.task->label(job.direction));
  std::ranges::replace(name, '/', '.');
  try {
    fs::create_directories(folder);
    write_atomically(folder / name, lines);
  } catch (const std::exception& error) {
    warn("the hypotheses were not kept: {}", error.what());  // Someone else's run may be read-only.
  }
}

void Evaluator::add_samples(const Task& task, int64_t step, Texts& samples) const {
  const std::vector<std::string> prompts(task.section().get<size_t>("eval.samples"),
                                         task.section()["eval.prompt"]);
  if (prompts.empty() || shows_answers(task)) return;
  Generator::Settings settings{
      .key = th_random(th::subkey(assembly_.experiment.seed(), "samples"), step)};
  settings.decoding.temperature = task.sampling().temperature;
  for (const Direction& direction : task.directions()) {
    const Generator generator(assembly_.predictor, task, direction, settings);
    const std::string name = fmt::format("{}/sample", task.label(direction));
    const auto on_warning = [&](size_t /*line*/, const std::string& what) {
      warn("{}.eval.prompt: {}", task.section().key(), what);
    };
    for (const auto& completions : generator.complete(prompts, 0, on_warning)) {
      samples.emplace_back(name, (direction.to.empty() ? prompts[0] : "") + completions[0].text);
    }
  }
}

}  // namespace trainhost
