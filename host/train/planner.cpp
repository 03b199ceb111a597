#include "host/train/planner.hpp"

#include <trainhost/random.hpp>

#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "host/train/defaults.hpp"

namespace trainhost {
namespace {

// The ranks take runs of about equal tokens. A record goes to the one that its middle falls to.
Range own_run(std::span<const Sampler::Pick> picks, const Group& ranks) {
  int64_t total = 0;
  for (const Sampler::Pick& pick : picks) total += pick.tokens + 1;
  Range own;
  int64_t before = 0;
  for (const Sampler::Pick& pick : picks) {
    const int64_t rank = (2 * before + pick.tokens + 1) * ranks.size() / (2 * total);
    own.begin += rank < ranks.rank() ? 1 : 0;
    own.end += rank <= ranks.rank() ? 1 : 0;
    before += pick.tokens + 1;
  }
  return own;
}

}  // namespace

Planner::Planner(Assembly& assembly, const Checkpoint* resumed)
    : mesh_(assembly.mesh),
      saved_(resumed == nullptr ? Json::object() : (*resumed)["data"]),
      micro_batch_tokens_(assembly.experiment["train"].find<int64_t>("micro_batch_tokens")),
      records_drawn_(saved_.value("records_drawn", int64_t{0})),
      tokens_drawn_(saved_.value("tokens_drawn", int64_t{0})) {
  const Section& train = assembly.experiment["train"];
  const int lengths =
      static_cast<int>(train.has("steps")) + train.has("tokens") + train.has("epochs");
  if (lengths != 1) {
    train.refuse("", "must give the run's length by one of steps, tokens and epochs");
  }
  for (const Task& task : assembly.tasks) {
    if (!task.ever_trains()) continue;
    for (const Direction& direction : task.directions()) add_feed(assembly, task, direction);
    for (const std::string& name : task.unused_data(assembly.data, "train")) {
      task.section().refuse(
          "data", fmt::format("names '{}', which has none of the task's directions", name));
    }
    if (!train.has("steps") && !task.always_trains()) {
      train.refuse(train.has("tokens") ? "tokens" : "epochs",
                   fmt::format("cannot be used, since [{}] sits out some steps. Set steps.",
                               task.section().key()));
    }
  }
  if (feeds_.empty() && train["steps"] != 0) {
    refuse("every task has the weight 0, so there is nothing to train");
  }
  settle_length(train, resumed == nullptr ? 0 : resumed->step());
  if (!micro_batch_tokens_) settle_pass_limit(assembly, resumed);
}

// Passes change a step's rounding, so a resumed run keeps its own, and a new one gets them only if
// it needs them. A batch that the config sets for a model of its own design is left alone.
void Planner::settle_pass_limit(Assembly& assembly, const Checkpoint* resumed) {
  const auto has_default_batch = [](const Feed& feed) { return feed.task->has_default_batch(); };
  if (resumed != nullptr) {
    const Json& stored = nested_member((*resumed)["config"], "train.micro_batch_tokens");
    if (!stored.is_null()) micro_batch_tokens_ = stored.get<int64_t>();
  } else if (assembly.experiment.init() || std::ranges::any_of(feeds_, has_default_batch)) {
    const int64_t limit = default_pass_tokens(assembly);
    if (largest_pass_ > limit) micro_batch_tokens_ = limit;
  }
  if (!micro_batch_tokens_) return;
  assembly.experiment["train"].fill("micro_batch_tokens", *micro_batch_tokens_);
  largest_pass_ = std::min(largest_pass_, *micro_batch_tokens_);
}

std::string Planner::description() const {
  std::vector<std::string> parts;
  const Task* previous = nullptr;
  for (const Feed& feed : feeds_) {
    if (std::exchange(previous, feed.task) == feed.task) continue;
    const Section& section = feed.task->section();
    const th_task_info& info = feed.task->info();
    const bool is_in_records = section.has("batch_size");
    std::string unit = is_in_records ? "records" : "tokens";
    if (is_in_records && info.window > 0) {
      unit = fmt::format("windows of {} tokens", with_commas(info.window - info.window_overlap));
    }
    parts.push_back(fmt::format("{} {} ({})",
                                with_commas(section[is_in_records ? "batch_size" : "batch_tokens"]),
                                unit, section.name()));
  }
  if (micro_batch_tokens_) {
    parts.push_back(fmt::format("in passes of up to {} tokens", with_commas(*micro_batch_tokens_)));
  }
  return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", "));
}

void Planner::add_feed(Assembly& assembly, const Task& task, const Direction& direction) {
  const Section& section = task.section();
  std::vector<Sampler::Source> sources;
  for (const Data::Selection& selection : task.select(assembly.data, direction, "train")) {
    const std::string& name = selection.dataset->section().name();
    auto corpus = assembly.data.open(selection, task.info(), assembly.predictor.vocabulary);
    const Json weight = section["data"].is_object() ? section["data"][name] : Json(corpus->size());
    sources.push_back({name, std::move(corpus), weight});
  }
  if (sources.empty()) {
    section.refuse(
        "data",
        fmt::format("has no training data{}{}. Check that it has train, and the languages in "
                    "lang, langs, from and to; pairs take a dataset such as 'parallel'.",
                    direction.from.empty() ? "" : " for ", direction.label()));
  }
  const Sampler::Rules rules{section.find<int64_t>("batch_size").value_or(INT64_MAX),
                             section.find<int64_t>("batch_tokens").value_or(INT64_MAX),
                             section.get<bool>("group_by_length") && task.info().window == 0,
                             section["blend_temperature"]};
  const std::string name = task.label(direction);
  const uint64_t key = th::subkey(th::subkey(assembly.experiment.seed(), "train"), name);
  const Sampler& sampler =
      feeds_
          .emplace_back(&task, direction, name, key,
                        Sampler(std::move(sources), rules, th::subkey(key, "order")))
          .sampler;
  const Json& state = member(member(saved_, "samplers"), name);
  states_.push_back(state.is_null() ? sampler.initial_state() : sampler.load(state));
}

void Planner::settle_length(const Section& train, int64_t steps_done) {
  // What a step draws is measured on the run's first ones, which is exact for batches of one size.
  const int64_t trial_steps = train.has("steps") ? 2 : 200;
  double records = 0;
  double tokens = 0;
  double records_in_epoch = 0;
  for (const Feed& feed : feeds_) {
    Sampler::State state = feed.sampler.initial_state();
    for (int64_t step = 1; step <= trial_steps; ++step) {
      int64_t batch_tokens = 0;
      for (const Sampler::Pick& pick : feed.sampler.next(state, step)) {
        batch_tokens += pick.tokens;
        ++records;
      }
      tokens += static_cast<double>(batch_tokens);
      const int64_t own = batch_tokens / mesh_.data.size();
      largest_pass_ = std::max(largest_pass_, std::min(own, pass_tokens(own)));
    }
    for (const Sampler::Source& source : feed.sampler.sources()) {
      records_in_epoch += static_cast<double>(source.corpus->size());
    }
  }
  if (train.has("steps")) {
    last_step_ = train["steps"];
    saved_.erase("length");
    return;
  }
  const bool by_epochs = train.has("epochs");
  if (by_epochs && feeds_.front().task != feeds_.back().task) {
    train.refuse("epochs", "needs a run with one task. Set steps.");
  }
  const double wanted =
      by_epochs ? train.get<double>("epochs") * records_in_epoch : train.get<double>("tokens");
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

std::unique_ptr<Planner::Plan> Planner::plan(int64_t step,
                                             std::vector<Sampler::State> states) const {
  auto plan = std::make_unique<Plan>();
  for (size_t i = 0; i < feeds_.size(); ++i) {
    const Feed& feed = feeds_[i];
    const double weight = feed.task->weight_at(step);
    if (weight == 0) continue;
    Share& share =
        plan->shares.emplace_back(feed.task, weight, Request{feed.direction, step, true});
    const uint64_t step_key = th_random(feed.key, step);
    share.key = th::subkey(th_random(step_key, 0), "step");
    const std::vector<Sampler::Pick> picks = feed.sampler.next(states[i], step);
    share.records_read = std::ssize(picks);
    for (const Sampler::Pick& pick : picks) {
      share.tokens_read[feed.sampler.sources()[pick.source].name] += pick.tokens;
    }
    const Range own = own_run(picks, mesh_.data);
    for (int64_t index = own.begin; index < own.end; ++index) {
      share.request.keys.push_back(th_random(step_key, index));
      share.request.records.push_back(feed.sampler.read(picks[index]));
    }
    if (feed.task->has_flag(TH_TASK_PURE)) prepare(share);
  }
  plan->states_after = std::move(states);
  return plan;
}

void Planner::prepare(Share& share) const {
  if (std::exchange(share.is_prepared, true) || share.request.records.empty()) return;
  const Task& task = *share.task;
  share.answers = task.prepare(share.request);
  int64_t tokens = 0;
  for (const Example& example : share.answers.examples) tokens += example.token_count();
  share.batches = pack_batches(share.answers.examples,
                               task.has_flag(TH_TASK_COUPLED) ? INT64_MAX : pass_tokens(tokens),
                               Batch::Training{share.key, mesh_.context});
}

// A pipeline needs several passes to keep its stages busy.
int64_t Planner::pass_tokens(int64_t own_tokens) const {
  const int64_t passes = mesh_.pipeline.size() == 1 ? 1 : 2 * mesh_.pipeline.size();
  return micro_batch_tokens_.value_or((own_tokens + passes - 1) / passes);
}

void Planner::look_ahead_to(int64_t step) {
  if (ready_) return;
  if (!planning_.valid()) {
    planning_ = std::async(std::launch::async, &Planner::plan, this, step, states_);
  }
  ready_ = planning_.get();
}

std::deque<Share> Planner::take(int64_t step) {
  look_ahead_to(step);
  const std::unique_ptr<Plan> plan = std::move(ready_);
  states_ = std::move(plan->states_after);
  if (step < last_step_) {
    planning_ = std::async(std::launch::async, &Planner::plan, this, step + 1, states_);
  }
  for (const Share& share : plan->shares) {
    records_drawn_ += share.records_read;
    for (const auto& [dataset, tokens] : share.tokens_read) tokens_drawn_ += tokens;
  }
  return std::move(plan->shares);
}

Json Planner::save() const {
  // What was saved before keeps the place of a task that now has the weight 0.
  Json state = saved_;
  state["records_drawn"] = records_drawn_;
  state["tokens_drawn"] = tokens_drawn_;
  for (size_t i = 0; i < feeds_.size(); ++i) {
    state["samplers"][feeds_[i].name] = feeds_[i].sampler.save(states_[i]);
  }
  return state;
}

}  // namespace trainhost
