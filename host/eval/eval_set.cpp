#include "host/eval/eval_set.hpp"

#include <trainhost/random.hpp>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

// A request is large enough to decode quickly.
constexpr int64_t kRequestRecords = 256;
constexpr int64_t kRequestTokens = 16384;

// Where eval.samples is for a metric, it says nothing of how many answers to log.
constexpr size_t kShownOfSampled = 2;

std::string as_text(const Record& result) {
  std::vector<std::string> lines;
  for (const Column& column : result) {
    if (column.dtype == TH_U8 && !column.name.starts_with("hypothesis.")) {
      lines.push_back(fmt::format("{}: {}", column.name, th::text_of(column.view())));
    }
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

void add_sampled_hypotheses(const Task& task, TaskRequest request, std::vector<Record>& results) {
  constexpr std::string_view kHypothesis = "hypothesis";
  request.decoding = task.sampling();
  TaskOutput sampled = task.evaluate(request);
  for (size_t i = 0; i < results.size(); ++i) {
    for (Column& column : sampled.results[i]) {
      if (!column.name.starts_with(kHypothesis)) continue;
      column.name.replace(0, kHypothesis.size(), "sample");
      results[i].push_back(std::move(column));
    }
  }
}

}  // namespace

bool logs_results(const Task& task) {
  const TaskConfig& config = task.config();
  return config.eval_metrics && !config.eval_metrics->empty() && config.eval_prompt.empty();
}

Json EvalSet::Totals::to_json() const {
  Json records = Json::array();
  for (const Record& result : results) {
    Json& columns = records.emplace_back();
    for (const auto& [name, dtype, bytes] : result) {
      columns.push_back({name, dtype, std::string(bytes.begin(), bytes.end())});
    }
  }
  return {{"loss", loss.sum},     {"count", loss.count}, {"correct", correct},
          {"examples", examples}, {"labels", labels},    {"measures", trainhost::to_json(measures)},
          {"results", records},   {"shown", shown},      {"counters", counters}};
}

void EvalSet::Totals::add(const Json& other) {
  loss += {other["loss"], other["count"]};
  correct += other["correct"].get<double>();
  examples += other["examples"].get<int64_t>();
  labels += other["labels"].get<int64_t>();
  add_means(measures, other["measures"]);
  for (const Json& columns : other["results"]) {
    Record& result = results.emplace_back();
    for (const Json& column : columns) {
      const auto& bytes = column[2].get_ref<const std::string&>();
      result.push_back({column[0], column[1], {bytes.begin(), bytes.end()}});
    }
  }
  for (const Json& text : other["shown"]) shown.push_back(text);
  for (const auto& [what, count] : other["counters"].items())
    counters[what] += count.get<int64_t>();
}

EvalSet::EvalSet(Experiment& experiment, Datasets& data, ModelContext& context, const Task& task,
                 Direction direction, std::string split)
    : predictor_(context.predictor()),
      seed_(experiment.config().run.seed),
      task_(task),
      direction_(std::move(direction)),
      split_(std::move(split)) {
  for (const Datasets::Selection& selection : task.select(data, direction_, split_)) {
    corpora_.push_back(data.open(selection, task.info(), context.predictor().vocabulary()));
  }
  const MetricPlugin::Results results{direction_.to.empty() ? direction_.from : direction_.to,
                                      task.decoding().beam, task.config().eval_samples};
  for (const std::string& name : task.config().eval_metrics.value_or(std::vector<std::string>())) {
    if (task.plugin().table().evaluate == nullptr) {
      task.section().refuse("eval.metrics", "is set, but this task gives no answers to score");
    }
    // Without data it is only looked up, so that a misspelt name is still refused.
    const Section& metric = experiment.implied("metric", name);
    if (has_data()) metrics_.emplace_back(metric, results, context.runners());
  }
}

std::map<std::string, bool> EvalSet::scores() const {
  std::map<std::string, bool> all = task_.measures();
  all["loss"] = false;
  if (!task_.has_own_loss()) all.insert({{"ppl", false}, {"acc", true}});
  for (const MetricPlugin& metric : metrics_)
    all.insert(metric.scores().begin(), metric.scores().end());
  return all;
}

EvalSet::Totals EvalSet::evaluate(int64_t step, int64_t max_records,
                                  int64_t micro_batch_tokens) const {
  const Mesh& mesh = predictor_.mesh();
  int64_t count = 0;
  for (const auto& corpus : corpora_) count += static_cast<int64_t>(corpus->size());
  count = std::min(count, max_records);
  const Range part{th_part_start(count, mesh.replicas.rank(), mesh.replicas.size()),
                   th_part_start(count, mesh.replicas.rank() + 1, mesh.replicas.size())};
  const auto evaluate_own_part = [&] {
    Totals own;
    predictor_.block_runner().in_lockstep(
        [&] { own = evaluate_part(step, part, micro_batch_tokens); });
    return (mesh.is_replica_leader() ? own : Totals{}).to_json();
  };
  Totals totals;
  for (const Json& each : mesh.all.all_gather_result(evaluate_own_part)) totals.add(each);
  totals.shown.resize(std::min(totals.shown.size(), results_to_show()));
  return totals;
}

EvalSet::Totals EvalSet::evaluate_part(int64_t step, Range part, int64_t micro_batch_tokens) const {
  // A coupled loss depends on the batch's size, so it gets the one that it trains with.
  const bool is_coupled = task_.has_flag(TH_TASK_COUPLED);
  const int64_t max_records =
      is_coupled ? task_.config().batch_size.value_or(INT64_MAX) : kRequestRecords;
  const int64_t max_tokens =
      is_coupled ? task_.config().batch_tokens.value_or(INT64_MAX) : kRequestTokens;
  // The noise is the same at every step, so that scores can be compared.
  const uint64_t key = th::subkey(th::subkey(seed_, split_), label());

  TaskRequest request{.direction = direction_, .step = step, .decoding = task_.decoding()};
  Totals totals;
  int64_t first = 0;
  int64_t tokens = 0;
  for (const auto& corpus : corpora_) {
    const auto size = static_cast<int64_t>(corpus->size());
    const Range own = part.within({first, first + size}, first);
    for (int64_t index = own.begin; index < own.end; ++index) {
      if (std::ssize(request.records) == max_records || tokens >= max_tokens) {
        add_request(request, micro_batch_tokens, totals);
        request.records.clear();
        request.keys.clear();
        tokens = 0;
      }
      request.records.push_back(corpus->at(index, 0));
      request.keys.push_back(th_random(key, first + index));
      tokens += corpus->tokens_in(index);
    }
    first += size;
  }
  if (!request.records.empty()) add_request(request, micro_batch_tokens, totals);
  return totals;
}

void EvalSet::add_request(const TaskRequest& request, int64_t micro_batch_tokens,
                          Totals& totals) const {
  const TaskOutput prepared = task_.prepare(request);
  const int64_t max_tokens = task_.has_flag(TH_TASK_COUPLED) ? INT64_MAX : micro_batch_tokens;
  LossMeasures measures = task_.loss_measures();
  for (const Batch& batch :
       pack_batches(prepared.examples, max_tokens, {}, predictor_.shares_prefixes())) {
    ModelOutput forward(predictor_.block_runner(), batch);
    const ModelOutput::Score score =
        task_.has_own_loss()
            ? ModelOutput::Score{task_.loss(forward, request.step, measures).item()}
            : forward.score();
    totals.loss.sum += score.loss;
    totals.correct += score.correct;
  }
  for (const auto& [name, mean] : measures) {
    if (mean.sum) totals.measures[name] += {mean.sum.item(), mean.count};
  }
  totals.loss.count += prepared.added_count;
  for (const Example& example : prepared.examples) {
    totals.loss.count +=
        task_.has_own_loss() ? example.count : static_cast<double>(example.label_count());
    totals.labels += example.label_count();
  }
  totals.examples += std::ssize(request.records);

  TaskOutput evaluated = metrics_.empty() ? TaskOutput{} : generate_results(request, totals);
  std::ranges::move(evaluated.results, std::back_inserter(totals.results));
  std::set<std::pair<size_t, std::string>> events;
  for (const TaskOutput* output : {&prepared, &std::as_const(evaluated)}) {
    for (const auto& [name, mean] : output->measures) totals.measures[name] += mean;
    events.insert(output->events.begin(), output->events.end());
  }
  for (const auto& [record, what] : events) ++totals.counters[what];
}

size_t EvalSet::results_to_show() const {
  const size_t asked = logs_results(task_) ? task_.config().eval_samples : 0;
  return std::ranges::any_of(metrics_, &MetricPlugin::wants_samples)
             ? std::min(asked, kShownOfSampled)
             : asked;
}

// The task's answers, with all that the metrics read.
TaskOutput EvalSet::generate_results(const TaskRequest& request, Totals& totals) const {
  TaskOutput output = task_.evaluate(request);
  for (size_t i = 0; i < output.results.size(); ++i) {
    Record& result = output.results[i];
    if (totals.shown.size() < results_to_show()) totals.shown.push_back(as_text(result));
    for (const Column& column : request.records[i]) {
      if (column.dtype == TH_U8 && find_column(result, column.name) == nullptr) {
        result.push_back(column);
      }
    }
  }
  if (std::ranges::any_of(metrics_, &MetricPlugin::wants_samples)) {
    add_sampled_hypotheses(task_, request, output.results);
  }
  return output;
}

Metrics EvalSet::score(const Totals& totals) const {
  Metrics metrics;
  if (totals.loss.count > 0) metrics.emplace_back("loss", totals.loss.value());
  if (totals.loss.count > 0 && !task_.has_own_loss()) {
    metrics.insert(metrics.end(), {{"ppl", std::exp(totals.loss.value())},
                                   {"acc", totals.correct / totals.loss.count}});
  }
  metrics.emplace_back("examples", totals.examples);
  metrics.emplace_back("tokens", totals.labels);
  for (const auto& [name, mean] : totals.measures) {
    if (mean.count > 0) metrics.emplace_back(name, mean.value());
  }
  // Scored once, since all ranks must agree on the best checkpoint and on when to stop.
  for (const MetricPlugin& metric : metrics_) {
    const Json scores =
        predictor_.mesh().all.broadcast_result([&] { return metric.score(totals.results); });
    for (const Json& score : scores) metrics.emplace_back(score[0], score[1]);
  }
  return metrics;
}

}  // namespace trainhost
