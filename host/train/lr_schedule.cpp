#include "host/train/lr_schedule.hpp"

#include <cmath>
#include <numbers>

#include "host/model/state_dict.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

// The default learning rates after a warm start, for an optimizer that gives none. They suit AdamW.
constexpr double kFineTuningRate = 2e-5;
constexpr double kAdapterRate = 2e-4;
// A task's own head starts at random, and learns too slowly at the rate that suits the rest.
constexpr double kFactorWithTaskHead = 5;
// Adapters hardly move a model at any lower share of their rate.
constexpr double kLeastAdapterFactor = 0.25;

bool has_other_length(const Section& train, const Json& stored) {
  const Json now = train.to_json();
  return std::ranges::any_of(train.kind().alternatives, [&](const std::string& key) {
    return member(now, key) != member(stored, key);
  });
}

// Null if no task that trains scales the default rate.
const Task* task_with_lowest_rate(const std::list<Task>& tasks) {
  const Task* lowest = nullptr;
  for (const Task& task : tasks) {
    if (task.info().rate_factor <= 0 || !task.ever_trains()) continue;
    if (lowest == nullptr || task.info().rate_factor < lowest->info().rate_factor) lowest = &task;
  }
  return lowest;
}

}  // namespace

double LrSchedule::at(int64_t step) const {
  const auto ratio = [](int64_t part, int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  if (step <= warmup_) return peak_ * ratio(step, warmup_);
  if (kind_ == ScheduleKind::kInverseSqrt) {
    return std::max(floor_, peak_ * std::sqrt(ratio(std::max<int64_t>(warmup_, 1), step)));
  }
  if (kind_ == ScheduleKind::kConstant || step <= decay_start_) return peak_;
  if (step >= decay_start_ + decay_steps_) return floor_;
  const double done = ratio(step - decay_start_, decay_steps_);
  double left = 1 - done;
  if (shape_ == DecayShape::kCosine) left = (1 + std::cos(std::numbers::pi * done)) / 2;
  if (shape_ == DecayShape::kOneMinusSqrt) left = 1 - std::sqrt(done);
  return floor_ + (peak_ - floor_) * left;
}

std::string LrSchedule::description() const {
  std::string text = fmt::format("{:g}", peak_);
  if (warmup_ > 0) text += fmt::format(", warm-up to step {}", with_commas(warmup_));
  text += ", " + name_of(kind_);
  if (kind_ != ScheduleKind::kConstant) text += fmt::format(" decay to {:g}", floor_);
  return chosen_for_.empty() ? text : fmt::format("{} (defaults for {})", text, chosen_for_);
}

LrSchedule::LrSchedule(Experiment& experiment, const ModelContext& context,
                       const th_optimizer& optimizer, int64_t last_step,
                       const Checkpoint* resumed) {
  const Config& config = experiment.config();
  const ScheduleConfig& schedule = config.schedule;
  const th_origin origin =
      config.model.init ? TH_ORIGIN_PRETRAINED : origin_of_weights(context.predictor().model());
  if (origin != TH_ORIGIN_RANDOM && resumed != nullptr) {
    keep_stored_rates(config, (*resumed)["config"]);
  } else if (origin == TH_ORIGIN_PRETRAINED) {
    choose_fine_tuning_rates(config, context, optimizer, last_step);
  } else if (origin == TH_ORIGIN_UNKNOWN && !config.optimizer.lr) {
    config.optimizer.refuse("lr",
                            "must be set, since the model's weights may be pretrained or random. "
                            "About 2e-5 suits the first, and 1e-3 the second");
  }
  if (resumed != nullptr || (config.optimizer.lr && schedule.kind)) chosen_for_.clear();
  peak_ = config.optimizer.lr.value_or(peak_);
  kind_ = schedule.kind.value_or(kind_);
  warmup_ = schedule.warmup.value_or(warmup_);
  floor_ = schedule.min_lr.value_or(floor_);
  if (kind_ == ScheduleKind::kCosine) shape_ = DecayShape::kCosine;
  if (kind_ == ScheduleKind::kWsd) shape_ = schedule.decay_shape;
  if (kind_ != ScheduleKind::kConstant && floor_ > peak_) {
    schedule.refuse("min_lr", "is above optimizer.lr");
  }

  experiment.section("optimizer").record_default("lr", peak_);
  Section& section = experiment.section("schedule");
  section.record_default("kind", name_of(kind_));
  section.record_default("warmup", warmup_);
  section.record_default("min_lr", floor_);
  if (kind_ != ScheduleKind::kConstant && kind_ != ScheduleKind::kInverseSqrt) {
    resolve_decay(experiment, last_step, resumed);
    section.record_default("decay_start", decay_start_);
    section.record_default("decay_steps", decay_steps_);
  } else if (schedule.decay_start || schedule.decay_steps) {
    schedule.refuse(schedule.decay_start ? "decay_start" : "decay_steps",
                    fmt::format("has no meaning for the kind '{}'", name_of(kind_)));
  }
}

void LrSchedule::keep_stored_rates(const Config& config, const Json& stored) {
  const Json& before = stored.at("schedule");
  peak_ = config.optimizer.lr.value_or(stored.at("optimizer").at("lr").get<double>());
  kind_ = parse_choice<ScheduleKind>(before.at("kind")).value_or(kind_);
  warmup_ = before.at("warmup");
  // The user may have lowered the rate below a floor that they never wrote.
  floor_ = std::min(before.at("min_lr").get<double>(), peak_);
}

void LrSchedule::choose_fine_tuning_rates(const Config& config, const ModelContext& context,
                                          const th_optimizer& optimizer, int64_t last_step) {
  const Predictor& predictor = context.predictor();
  const auto trains = [&](bool of_task) {
    return std::ranges::any_of(predictor.parameters().all(), [&](const Parameter& each) {
      return each.is_trainable && each.belongs_to_task == of_task;
    });
  };
  if (!trains(false)) {
    chosen_for_ = "a task's own weights on a frozen model";
    return;
  }
  const bool has_adapters = predictor.model().has_adapters();
  chosen_for_ = fmt::format("{}{}", has_adapters ? "adapters" : "all of a pretrained model",
                            trains(true) ? " with a task's head" : "");
  double rate = has_adapters ? optimizer.adapter_rate : optimizer.fine_tuning_rate;
  if (rate <= 0) rate = has_adapters ? kAdapterRate : kFineTuningRate;
  if (const Task* task = task_with_lowest_rate(context.tasks())) {
    const double factor = task->info().rate_factor;
    rate *= has_adapters ? std::max(factor, kLeastAdapterFactor) : factor;
    chosen_for_ += ", in " + task->name();
  }
  peak_ = config.optimizer.lr.value_or(rate * (trains(true) ? kFactorWithTaskHead : 1));
  if (config.schedule.kind) return;
  kind_ = ScheduleKind::kLinear;
  warmup_ = (last_step + 9) / 10;
  // The floor is above zero, so that the last step trains.
  floor_ = peak_ / 10;
}

void LrSchedule::resolve_decay(const Experiment& experiment, int64_t last_step,
                               const Checkpoint* resumed) {
  std::optional<int64_t> start = experiment.config().schedule.decay_start;
  std::optional<int64_t> steps = experiment.config().schedule.decay_steps;
  const Json before = resumed == nullptr ? Json() : (*resumed)["config"].at("schedule");
  if (member(before, "kind") == name_of(kind_)) {
    if (!start) start = before.at("decay_start").get<int64_t>();
    const int64_t stored_steps = before.at("decay_steps");
    // The steps that a run has gained would train nothing after a decay to zero, and little at a
    // floor that the user did not choose.
    const bool is_stretched =
        (floor_ == 0 || !experiment.config().schedule.kind) && last_step > *start + stored_steps &&
        has_other_length(experiment.section("train"), (*resumed)["config"].at("train"));
    if (!steps && !is_stretched) steps = stored_steps;
  }
  decay_start_ =
      start.value_or(std::max(warmup_, kind_ == ScheduleKind::kWsd ? last_step * 4 / 5 : 0));
  decay_steps_ = steps.value_or(std::max<int64_t>(last_step - decay_start_, 0));
  if (const int64_t end = decay_start_ + decay_steps_; end < last_step) {
    note(
        "note: the rate stays at {:g} from step {} to {}. To decay over the whole run, set "
        "schedule.decay_steps = {}",
        floor_, end, last_step, last_step - decay_start_);
  }
}

}  // namespace trainhost
