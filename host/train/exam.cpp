#include "host/train/exam.hpp"

#include <trainhost/random.hpp>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

// A request is large enough to decode quickly; a pass, small enough to stay in the cache.
constexpr int64_t kRequestRecords = 256;
constexpr int64_t kRequestTokens = 16384;
constexpr int64_t kPassTokens = 2048;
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

}  // namespace

bool shows_answers(const Task& task) {
  return !task.section()["eval.metrics"].empty() &&
         task.section().get<std::string>("eval.prompt").empty();
}

Json Exam::Totals::to_json() const {
  Json records = Json::array();
  for (const Record& result : results) {
    Json& columns = records.emplace_back();
    for (const auto& [name, dtype, bytes] : result) {
      columns.push_back({name, dtype, std::string(bytes.begin(), bytes.end())});
    }
  }
  return {{"loss", loss.sum},     {"count", loss.count}, {"correct", correct},
          {"examples", examples}, {"labels", labels},    {"measures", trainhost::to_json(measures)},
          {"results", records},   {"shown", shown},      {"tally", tally}};
}

void Exam::Totals::add(const Json& other) {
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
  for (const auto& [what, count] : other["tally"].items()) tally[what] += count.get<int64_t>();
}

Exam::Exam(Assembly& assembly, const Task& task, Direction direction, std::string split)
    : assembly_(assembly), task_(task), direction_(std::move(direction)), split_(std::move(split)) {
  for (const Data::Selection& selection : task.select(assembly.data, direction_, split_)) {
    corpora_.push_back(assembly.data.open(selection, task.info(), assembly.predictor.vocabulary));
  }
  for (const std::string& name : task.section().get<std::vector<std::string>>("eval.metrics")) {
    if (task.plugin().table().evaluate == nullptr) {
      task.section().refuse("eval.metrics", "is set, but this task gives no answers to score");
    }
    // Without data it is only looked up, so that a misspelt name is still refused.
    const Section& metric = assembly.experiment.implied("metric", name);
    if (has_data()) metrics_.emplace_back(metric, task, direction_, assembly.runners);
  }
}

std::map<std::string, bool> Exam::scores() const {
  std::map<std::string, bool> all = task_.measures();
  all["loss"] = false;
  if (!task_.has_own_loss()) all.insert({{"ppl", false}, {"acc", true}});
  for (const Metric& metric : metrics_) all.insert(metric.scores().begin(), metric.scores().end());
  return all;
}

Exam::Totals Exam::sit(int64_t step, int64_t wanted) const {
  const Mesh& mesh = assembly_.mesh;
  int64_t count = 0;
  for (const auto& corpus : corpora_) count += static_cast<int64_t>(corpus->size());
  count = std::min(count, wanted);
  const Range part{th_part_start(count, mesh.replicas.rank(), mesh.replicas.size()),
                   th_part_start(count, mesh.replicas.rank() + 1, mesh.replicas.size())};
  const auto sit_own_part = [&] {
    Totals own;
    assembly_.predictor.chain().together([&] { own = sit_part(step, part); });
    return (mesh.speaks_for_replica() ? own : Totals{}).to_json();
  };
  Totals totals;
  for (const Json& each : mesh.all.exchange_made(sit_own_part)) totals.add(each);
  totals.shown.resize(std::min(totals.shown.size(), results_to_show()));
  return totals;
}

Exam::Totals Exam::sit_part(int64_t step, Range part) const {
  const Section& section = task_.section();
  // A coupled loss depends on the batch's size, so it gets the one that it trains with.
  const bool is_coupled = task_.has_flag(TH_TASK_COUPLED);
  const int64_t max_records =
      is_coupled ? section.find<int64_t>("batch_size").value_or(INT64_MAX) : kRequestRecords;
  const int64_t max_tokens =
      is_coupled ? section.find<int64_t>("batch_tokens").value_or(INT64_MAX) : kRequestTokens;
  // The noise is the same at every step, so that scores can be compared.
  const uint64_t key = th::subkey(th::subkey(assembly_.experiment.seed(), split_), label());

  Request request{.direction = direction_, .step = step, .decoding = task_.decoding()};
  Totals totals;
  int64_t first = 0;
  int64_t tokens = 0;
  for (const auto& corpus : corpora_) {
    const auto size = static_cast<int64_t>(corpus->size());
    const Range own = part.within({first, first + size}, first);
    for (int64_t index = own.begin; index < own.end; ++index) {
      if (std::ssize(request.records) == max_records || tokens >= max_tokens) {
        add_request(request, totals);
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
  if (!request.records.empty()) add_request(request, totals);
  return totals;
}

void Exam::add_request(const Request& request, Totals& totals) const {
  const Answers prepared = task_.prepare(request);
  const int64_t pass_tokens =
      task_.has_flag(TH_TASK_COUPLED)
          ? INT64_MAX
          : assembly_.experiment["train"].find<int64_t>("micro_batch_tokens").value_or(kPassTokens);
  for (const Batch& batch : pack_batches(prepared.examples, pass_tokens)) {
    Forward forward(assembly_.predictor.chain(), batch);
    const Forward::Score score =
        task_.has_own_loss() ? Forward::Score{task_.loss(forward).item()} : forward.score();
    totals.loss.sum += score.loss;
    totals.correct += score.correct;
  }
  for (const Example& example : prepared.examples) {
    totals.loss.count +=
        task_.has_own_loss() ? example.count : static_cast<double>(example.label_count());
    totals.labels += example.label_count();
  }
  totals.examples += std::ssize(request.records);

  Answers evaluated = metrics_.empty() ? Answers{} : answer(request, totals);
  std::ranges::move(evaluated.results, std::back_inserter(totals.results));
  std::set<std::pair<size_t, std::string>> tallies;
  for (const Answers* answers : {&prepared, &std::as_const(evaluated)}) {
    for (const auto& [name, mean] : answers->measures) totals.measures[name] += mean;
    tallies.insert(answers->tallies.begin(), answers->tallies.end());
  }
  for (const auto& [record, what] : tallies) ++totals.tally[what];
}

size_t Exam::results_to_show() const {
  const size_t asked = shows_answers(task_) ? task_.section().get<size_t>("eval.samples") : 0;
  return std::ranges::any_of(metrics_, &Metric::wants_samples) ? std::min(asked, kShownOfSampled)
                                                               : asked;
}

// The task's answers, with all that the metrics read.
Answers Exam::answer(const Request& request, Totals& totals) const {
  Answers answers = task_.evaluate(request);
  for (size_t i = 0; i < answers.results.size(); ++i) {
    Record& result = answers.results[i];
    if (totals.shown.size() < results_to_show()) totals.shown.push_back(as_text(result));
    for (const Column& column : request.records[i]) {
      if (column.dtype == TH_U8 && find_column(result, column.name) == nullptr) {
        result.push_back(column);
      }
    }
  }
  if (std::ranges::any_of(metrics_, &Metric::wants_samples)) {
    add_sampled_hypotheses(task_, request, answers.results);
  }
  return answers;
}

Numbers Exam::score(const Totals& totals) const {
  Numbers numbers;
  if (totals.loss.count > 0) numbers.emplace_back("loss", totals.loss.value());
  if (totals.loss.count > 0 && !task_.has_own_loss()) {
    numbers.insert(numbers.end(), {{"ppl", std::exp(totals.loss.value())},
                                   {"acc", totals.correct / totals.loss.count}});
  }
  numbers.emplace_back("examples", totals.examples);
  numbers.emplace_back("tokens", totals.labels);
  for (const auto& [name, mean] : totals.measures) {
    if (mean.count > 0) numbers.emplace_back(name, mean.value());
  }
  // Scored once, since all ranks must agree on the best checkpoint and on when to stop.
  for (const Metric& metric : metrics_) {
    const Json scores = assembly_.mesh.all.from_first([&] { return metric.score(totals.results); });
    for (const Json& score : scores) numbers.emplace_back(score[0], score[1]);
  }
  return numbers;
}

}  // namespace trainhost
