#include "host/train/checkpoint_policy.hpp"

namespace trainhost {

void CheckpointPolicy::start(const RunFolder& folder, const Checkpoint* resumed, TrainState& state,
                             BestMetrics& best) {
  since_last_save_ = {};
  if (resumed == nullptr) return;
  is_saved_ = folder.owns(*resumed);
  if (!is_saved_) {
    // A branch has none of the other run's checkpoints, so it saves the one that it starts from.
    best.forget_all_but(state.step);
    state.prunable_from = 0;
    request();
  } else if (keeps_less_than((*resumed)["config"])) {
    state.prunable_from = state.step + 1;
  }
}

// Whether this config would prune checkpoints that the stored one kept, as when a --set is left
// out.
bool CheckpointPolicy::keeps_less_than(const Json& stored_config) const {
  const Json& before = stored_config.at("checkpoint");
  const auto is_dropped = [&](const Json& metric) {
    return std::ranges::count(config_.eval.best, metric.get<std::string>()) == 0;
  };
  return config_.checkpoint.keep < before.at("keep") ||
         (before.at("keep_every") != 0 &&
          before.at("keep_every") != config_.checkpoint.keep_every) ||
         std::ranges::any_of(stored_config.at("eval").at("best"), is_dropped);
}

void CheckpointPolicy::mark_saved() {
  since_last_save_ = {};
  is_saved_ = true;
  is_requested_ = false;
}

bool CheckpointPolicy::is_time_up() const {
  const double minutes = config_.checkpoint.every_minutes;
  return minutes > 0 && since_last_save_.seconds() >= 60 * minutes;
}

bool CheckpointPolicy::is_due(const TrainState& state) const {
  return !is_saved_ && !state.last_step_nonfinite() &&
         (is_requested_ || state.is_at_multiple_of(config_.checkpoint.every) ||
          state.is_at_multiple_of(config_.checkpoint.keep_every));
}

std::optional<Retention> CheckpointPolicy::retention(const TrainState& state,
                                                     const BestMetrics& best) const {
  if (state.last_step_nonfinite()) return std::nullopt;
  return Retention{static_cast<size_t>(config_.checkpoint.keep), config_.checkpoint.keep_every,
                   best.steps(), state.prunable_from};
}

}  // namespace trainhost
