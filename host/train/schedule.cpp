#include "host/train/schedule.hpp"

#include <cmath>
#include <numbers>

#include "host/support/messages.hpp"
#include "host/support/text.hpp"
#include "host/train/defaults.hpp"

namespace trainhost {
namespace {

bool has_other_length(const Section& train, const Json& stored) {
  return std::ranges::any_of(train.kind().alternatives, [&](const std::string& key) {
    return train[key] != member(stored, key);
  });
}

}  // namespace

double Schedule::rate_at(int64_t step) const {
  const auto ratio = [](int64_t part, int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  if (step <= warmup) return peak * ratio(step, warmup);
  if (kind == "inverse_sqrt") {
    return std::max(floor, peak * std::sqrt(ratio(std::max<int64_t>(warmup, 1), step)));
  }
  if (kind == "constant" || step <= decay_start) return peak;
  if (step >= decay_start + decay_steps) return floor;
  const double done = ratio(step - decay_start, decay_steps);
  const std::string& shape = kind == "wsd" ? decay_shape : kind;
  double left = 1 - done;
  if (shape == "cosine") left = (1 + std::cos(std::numbers::pi * done)) / 2;
  if (shape == "1-sqrt") left = 1 - std::sqrt(done);
  return floor + (peak - floor) * left;
}

std::string Schedule::description() const {
  std::string text = fmt::format("{:g}", peak);
  if (warmup > 0) text += fmt::format(", warm-up to step {}", with_commas(warmup));
  text += kind == "constant" ? ", constant" : fmt::format(", {} decay to {:g}", kind, floor);
  return chosen_for.empty() ? text : fmt::format("{} (defaults for {})", text, chosen_for);
}

Schedule settle_schedule(const Assembly& assembly, const th_optimizer& optimizer, int64_t last_step,
                         const Checkpoint* resumed) {
  const bool is_default = !assembly.experiment["schedule"].has("kind");
  std::string chosen_for = fill_default_rates(assembly, optimizer, last_step, resumed);
  Experiment& experiment = assembly.experiment;
  Section& section = experiment["schedule"];
  Schedule schedule{section["kind"], section["decay_shape"], experiment["optimizer"]["lr"],
                    section["min_lr"], section["warmup"]};
  schedule.chosen_for = std::move(chosen_for);
  if (schedule.kind != "constant" && schedule.floor > schedule.peak) {
    section.refuse("min_lr", "is above optimizer.lr");
  }
  for (const char* key : {"decay_start", "decay_steps"}) {
    if (!schedule.has_decay_span() && section.has(key)) {
      section.refuse(key, "has no meaning for the kind '" + schedule.kind + "'");
    }
  }
  if (!schedule.has_decay_span()) return schedule;

  const Json before = resumed == nullptr ? Json() : (*resumed)["config"].at("schedule");
  if (member(before, "kind") == schedule.kind) {
    section.fill("decay_start", before.at("decay_start"));
    // The steps that a run has gained would train nothing after a decay to zero, and little at a
    // floor that the user did not choose.
    const bool is_stretched =
        (schedule.floor == 0 || is_default) &&
        last_step > section.get<int64_t>("decay_start") + before.at("decay_steps").get<int64_t>() &&
        has_other_length(experiment["train"], (*resumed)["config"].at("train"));
    if (!is_stretched) section.fill("decay_steps", before.at("decay_steps"));
  }
  section.fill("decay_start",
               std::max(schedule.warmup, schedule.kind == "wsd" ? last_step * 4 / 5 : 0));
  schedule.decay_start = section["decay_start"];
  section.fill("decay_steps", std::max<int64_t>(last_step - schedule.decay_start, 0));
  schedule.decay_steps = section["decay_steps"];
  if (const int64_t end = schedule.decay_start + schedule.decay_steps; end < last_step) {
    note(
        "note: the rate stays at {:g} from step {} to {}. To decay over the whole run, set "
        "schedule.decay_steps = {}",
        schedule.floor, end, last_step, last_step - schedule.decay_start);
  }
  return schedule;
}

}  // namespace trainhost
