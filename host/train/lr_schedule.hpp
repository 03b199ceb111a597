#pragma once

#include <trainhost/optimizer.h>

#include "host/task/model_context.hpp"

namespace trainhost {

// The learning rate as a function of the step, counted from 1.
class LrSchedule {
 public:
  LrSchedule() = default;
  // Works out what optimizer.lr and [schedule] leave unset, and records that in the experiment. A
  // resumed run keeps the span of its decay, so that making it longer does not change past rates.
  LrSchedule(Experiment& experiment, const ModelContext& context, const th_optimizer& optimizer,
             int64_t last_step, const Checkpoint* resumed);

  double at(int64_t step) const;
  std::string description() const;

 private:
  void keep_stored_rates(const Config& config, const Json& stored);
  void choose_fine_tuning_rates(const Config& config, const ModelContext& context,
                                const th_optimizer& optimizer, int64_t last_step);
  void resolve_decay(const Experiment& experiment, int64_t last_step, const Checkpoint* resumed);

  ScheduleKind kind_ = ScheduleKind::kConstant;
  DecayShape shape_ = DecayShape::kLinear;
  double peak_ = 1e-3;
  double floor_ = 0;
  int64_t warmup_ = 0;
  int64_t decay_start_ = 0;
  int64_t decay_steps_ = 0;
  // What the defaults were chosen for. Empty if the run uses none.
  std::string chosen_for_ = "training from scratch";
};

}  // namespace trainhost
