#include "host/task/data_loader.hpp"

#include <trainhost/random.hpp>

#include "host/support/error.hpp"
#include "host/support/phase.hpp"
#include "host/support/text.hpp"
#include "host/task/defaults.hpp"

namespace trainhost {
namespace {

// The ranks take consecutive records of about equal tokens. A record's middle decides its rank.
Range own_part(std::span<const Sampler::Sample> samples, const Group& ranks) {
  int64_t total = 0;
  for (const Sampler::Sample& sample : samples) total += sample.tokens + 1;
  Range own;
  int64_t before = 0;
  for (const Sampler::Sample& sample : samples) {
    const int64_t rank = (2 * before + sample.tokens + 1) * ranks.size() / (2 * total);
    own.begin += rank < ranks.rank() ? 1 : 0;
    own.end += rank <= ranks.rank() ? 1 : 0;
    before += sample.tokens + 1;
  }
  return own;
}

}  // namespace

DataLoader::DataLoader(const Config& config, Datasets& data, const ModelContext& context)
    : config_(config),
      predictor_(context.predictor()),
      mesh_(context.mesh()),
      micro_batch_tokens_(config.train.micro_batch_tokens) {
  const TrainConfig& train = config.train;
  const std::array lengths{train.steps.has_value(), train.tokens.has_value(),
                           train.epochs.has_value()};
  if (std::ranges::count(lengths, true) != 1) {
    train.refuse("", "must give the run's length by one of steps, tokens and epochs");
  }
  for (const Task& task : context.tasks()) {
    if (!task.ever_trains()) continue;
    for (const Direction& direction : task.directions()) add_stream(data, task, direction);
    for (const std::string& name : task.unused_data(data, "train")) {
      task.section().refuse(
          "data", fmt::format("names '{}', which has none of the task's directions", name));
    }
    if (!train.steps && !task.always_trains()) {
      train.refuse(train.tokens ? "tokens" : "epochs",
                   fmt::format("cannot be used, since [{}] sits out some steps. Set steps.",
                               task.section().key()));
    }
  }
  if (streams_.empty() && train.steps != 0) {
    refuse("every task has the weight 0, so there is nothing to train");
  }
}

void DataLoader::plan_run(const Checkpoint* resumed) {
  resolve_length(resumed == nullptr ? 0 : resumed->step());
  if (!micro_batch_tokens_) resolve_micro_batch_limit(resumed);
}

// Micro-batches change a step's rounding, so a resumed run keeps its limit, and a new run gets one
// only if it needs it. A model from scratch whose config sets the batch size needs one only if the
// batch would not fit in memory.
void DataLoader::resolve_micro_batch_limit(const Checkpoint* resumed) {
  const auto has_default_batch = [](const Stream& stream) {
    return stream.task->has_default_batch();
  };
  if (resumed != nullptr) {
    const Json& stored = nested_member((*resumed)["config"], "train.micro_batch_tokens");
    if (!stored.is_null()) micro_batch_tokens_ = stored.get<int64_t>();
  } else {
    const bool generates = std::ranges::any_of(
        streams_, [](const Stream& stream) { return !stream.task->has_flag(TH_TASK_PURE); });
    const int64_t limit = config_.model.init || std::ranges::any_of(streams_, has_default_batch)
                              ? default_micro_batch_tokens(predictor_, generates)
                              : micro_batch_tokens_that_fit(predictor_);
    // The records do not tell how much a task will generate. A pipeline divides its batches anyway.
    const bool may_grow = generates && config_.model.init && mesh_.pipeline.size() == 1;
    if (largest_micro_batch_ > limit || (may_grow && limit < INT64_MAX))
      micro_batch_tokens_ = limit;
  }
  largest_micro_batch_ = std::min(largest_micro_batch_, micro_batch_tokens_.value_or(INT64_MAX));
}

std::string DataLoader::description() const {
  std::vector<std::string> parts;
  const Task* previous = nullptr;
  for (const Stream& stream : streams_) {
    if (std::exchange(previous, stream.task) == stream.task) continue;
    const TaskConfig& task = stream.task->config();
    const th_task_info& info = stream.task->info();
    const bool is_in_records = task.batch_size.has_value();
    std::string unit = is_in_records ? "records" : "tokens";
    if (is_in_records && info.window > 0) {
      unit = fmt::format("windows of {} tokens", with_commas(info.window - info.window_overlap));
    }
    parts.push_back(fmt::format(
        "{} {} ({})", with_commas(task.batch_size.value_or(task.batch_tokens.value_or(0))), unit,
        stream.task->name()));
  }
  if (micro_batch_tokens_) {
    parts.push_back(fmt::format("in passes of up to {} tokens", with_commas(*micro_batch_tokens_)));
  }
  return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", "));
}

void DataLoader::add_stream(Datasets& data, const Task& task, const Direction& direction) {
  const TaskConfig& config = task.config();
  std::vector<Sampler::Source> sources;
  for (const Datasets::Selection& selection : task.select(data, direction, "train")) {
    const std::string& name = selection.dataset->section().name();
    auto corpus = data.open(selection, task.info(), predictor_.vocabulary());
    const Knots weight = config.data.at(name).value_or(static_cast<double>(corpus->size()));
    sources.push_back({name, std::move(corpus), weight});
  }
  if (sources.empty()) {
    config.refuse(
        "data",
        fmt::format("has no training data{}{}. Check that it has train, and the languages in "
                    "lang, langs, from and to; pairs take a dataset such as 'parallel'.",
                    direction.from.empty() ? "" : " for ", direction.label()));
  }
  const Sampler::Rules rules{
      config.batch_size.value_or(INT64_MAX), config.batch_tokens.value_or(INT64_MAX),
      config.group_by_length == true && task.info().window == 0, config.blend_temperature};
  const std::string name = task.label(direction);
  const uint64_t key = th::subkey(th::subkey(config_.run.seed, "train"), name);
  streams_.emplace_back(&task, direction, name, key,
                        Sampler(std::move(sources), rules, th::subkey(key, "order")));
  states_.push_back(streams_.back().sampler.initial_state());
}

void DataLoader::resolve_length(int64_t steps_done) {
  const TrainConfig& train = config_.train;
  // What a step draws is measured on the run's first ones, which is exact for batches of one size.
  const int64_t trial_steps = train.steps ? 2 : 200;
  double records = 0;
  double tokens = 0;
  double records_in_epoch = 0;
  for (const Stream& stream : streams_) {
    Sampler::State state = stream.sampler.initial_state();
    for (int64_t step = 1; step <= trial_steps; ++step) {
      int64_t batch_tokens = 0;
      for (const Sampler::Sample& sample : stream.sampler.next(state, step)) {
        batch_tokens += sample.tokens;
        ++records;
      }
      tokens += static_cast<double>(batch_tokens);
      const int64_t own = batch_tokens / mesh_.data.size();
      largest_micro_batch_ = std::max(largest_micro_batch_, std::min(own, micro_batch_limit(own)));
    }
    for (const Sampler::Source& source : stream.sampler.sources()) {
      records_in_epoch += static_cast<double>(source.corpus->size());
    }
  }
  if (train.steps) {
    last_step_ = *train.steps;
    saved_.erase("length");
    return;
  }
  const bool by_epochs = train.epochs.has_value();
  if (by_epochs && streams_.front().task != streams_.back().task) {
    train.refuse("epochs", "needs a run with one task. Set steps.");
  }
  const double wanted = train.tokens.value_or(train.epochs.value_or(0) * records_in_epoch);
  const double per_step =
      std::max((by_epochs ? records : tokens) / static_cast<double>(trial_steps), 1.0);
  // Unless these change, a resumed run must end where it would have.
  const Json basis{by_epochs, wanted, per_step};
  if (member(member(saved_, "length"), "basis") != basis) {
    const double left =
        std::max(wanted - static_cast<double>(by_epochs ? records_drawn_ : tokens_drawn_), 0.0);
    if (left / per_step > kMaxSteps) {
      train.refuse(by_epochs ? "epochs" : "tokens",
                   fmt::format("would take {:.3g} steps, and a run has at most {:g}",
                               left / per_step, kMaxSteps));
    }
    saved_["length"] = {{"basis", basis},
                        {"steps", steps_done + static_cast<int64_t>(std::ceil(left / per_step))}};
  }
  last_step_ = saved_["length"]["steps"];
}

std::unique_ptr<DataLoader::Prefetched> DataLoader::read(int64_t step,
                                                         std::vector<Sampler::State> states) const {
  auto result = std::make_unique<Prefetched>();
  result->batches.reserve(streams_.size());
  for (size_t i = 0; i < streams_.size(); ++i) {
    const Stream& stream = streams_[i];
    const double weight = stream.task->weight_at(step);
    if (weight == 0) continue;
    TaskBatch& batch = result->batches.emplace_back(stream.task, weight,
                                                    TaskRequest{stream.direction, step, true});
    const uint64_t step_key = th_random(stream.key, step);
    batch.key = th::subkey(th_random(step_key, 0), "step");
    const std::vector<Sampler::Sample> samples = stream.sampler.next(states[i], step);
    batch.records_read = std::ssize(samples);
    for (const Sampler::Sample& sample : samples) {
      batch.tokens_read[stream.sampler.sources()[sample.source].name] += sample.tokens;
    }
    const Range own = own_part(samples, mesh_.data);
    for (int64_t index = own.begin; index < own.end; ++index) {
      batch.request.keys.push_back(th_random(step_key, index));
      batch.request.records.push_back(stream.sampler.read(samples[index]));
    }
    if (stream.task->has_flag(TH_TASK_PURE)) make_examples(batch);
  }
  result->states_after = std::move(states);
  return result;
}

void DataLoader::prepare(std::span<TaskBatch> batches) const {
  if (std::ranges::all_of(batches, &TaskBatch::is_prepared)) return;
  const Phase phase(Phase::kPreparing);
  predictor_.block_runner().in_lockstep([&] {
    for (TaskBatch& batch : batches) make_examples(batch);
  });
}

void DataLoader::make_examples(TaskBatch& batch) const {
  if (std::exchange(batch.is_prepared, true) || batch.request.records.empty()) return;
  const Task& task = *batch.task;
  batch.output = task.prepare(batch.request);
  int64_t tokens = 0;
  for (const Example& example : batch.output.examples) tokens += example.token_count();
  batch.micro_batches = pack_batches(
      batch.output.examples, task.has_flag(TH_TASK_COUPLED) ? INT64_MAX : micro_batch_limit(tokens),
      Batch::Training{batch.key, mesh_.context, !task.has_flag(TH_TASK_NO_DROPOUT)},
      predictor_.shares_prefixes());
}

// A pipeline needs several micro-batches to keep its stages busy.
int64_t DataLoader::micro_batch_limit(int64_t own_tokens) const {
  const int64_t count = mesh_.pipeline.size() == 1 ? 1 : 2 * mesh_.pipeline.size();
  return micro_batch_tokens_.value_or((own_tokens + count - 1) / count);
}

void DataLoader::start_reading(int64_t step) {
  reading_ = std::async(std::launch::async, &DataLoader::read, this, step, states_);
}

void DataLoader::prefetch(int64_t step) {
  if (ready_) return;
  if (!reading_.valid()) start_reading(step);
  ready_ = reading_.get();
}

StepBatch DataLoader::next(int64_t step) {
  const Phase phase(Phase::kData);
  prefetch(step);
  const std::unique_ptr<Prefetched> taken = std::move(ready_);
  states_ = std::move(taken->states_after);
  if (step < last_step_) start_reading(step + 1);
  for (const TaskBatch& batch : taken->batches) {
    records_drawn_ += batch.records_read;
    for (const auto& [dataset, tokens] : batch.tokens_read) tokens_drawn_ += tokens;
  }
  return std::move(taken->batches);
}

void DataLoader::load(const Json& entry, const Checkpoint& /*checkpoint*/) {
  saved_ = entry;
  records_drawn_ = entry.value("records_drawn", int64_t{0});
  tokens_drawn_ = entry.value("tokens_drawn", int64_t{0});
  for (size_t i = 0; i < streams_.size(); ++i) {
    const Json& state = member(member(entry, "samplers"), streams_[i].name);
    if (!state.is_null()) states_[i] = streams_[i].sampler.load(state);
  }
}

Json DataLoader::save(CheckpointDraft& /*draft*/) const {
  // What was saved before keeps the place of a task that now has the weight 0.
  Json state = saved_;
  state["records_drawn"] = records_drawn_;
  state["tokens_drawn"] = tokens_drawn_;
  for (size_t i = 0; i < streams_.size(); ++i) {
    state["samplers"][streams_[i].name] = streams_[i].sampler.save(states_[i]);
  }
  return state;
}

}  // namespace trainhost
