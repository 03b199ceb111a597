#pragma once

#include "host/task/frozen_model.hpp"
#include "host/task/replica_judge.hpp"
#include "host/task/rewards.hpp"

namespace trainhost {

// What tasks may ask for in `declare`: other models, runners and rewards. Each is made once.
class TaskServices {
 public:
  // `has_new_adapters` says that `model`, without its adapters, starts as the model does.
  TaskServices(Experiment& experiment, const Predictor& model, bool has_new_adapters)
      : experiment_(experiment),
        model_(model),
        has_new_adapters_(has_new_adapters),
        runners_(experiment) {}

  // As in th_task_setup.
  const th_predictor* find_frozen(const std::string& name);
  const th_predictor* find_reference(const std::string& name);
  const th_judge* find_runner(const std::string& language);
  const th_scorer* find_reward(const std::string& name, const std::string& language);
  std::vector<const char*> reward_names() const;

  // Call it once the model's parameters are declared. Only then is it known whether the model
  // before step 1, if a task asked for it, needs weights of its own.
  void settle_reference();

  bool has_new_adapters() const { return has_new_adapters_; }
  Runners& runners() { return runners_; }
  // By the key of the config that names each.
  const std::map<std::string, FrozenModel>& frozen_models() const { return frozen_; }
  // Whether a frozen model could not be read since the last call.
  bool take_lacks_frozen() { return std::exchange(lacks_frozen_, false); }

 private:
  // The arguments are those of a FrozenModel, less the experiment.
  const FrozenModel& load_frozen(const std::string& key, const auto&... arguments);
  bool trains_only_new_adapters() const;

  Experiment& experiment_;
  const Predictor& model_;
  bool has_new_adapters_;
  bool lacks_frozen_ = false;
  std::map<std::string, FrozenModel> frozen_;
  std::optional<PredictorAdapter> starting_model_;
  Runners runners_;
  std::map<std::string, ReplicaJudge> judges_;
  std::map<std::pair<std::string, std::string>, Reward> rewards_;
};

}  // namespace trainhost
