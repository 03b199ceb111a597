#include "host/task/task_services.hpp"

#include "host/model/state_dict.hpp"
#include "host/support/error.hpp"

namespace trainhost {

const FrozenModel& TaskServices::load_frozen(const std::string& key, const auto&... arguments) {
  try {
    return frozen_.try_emplace(key, arguments..., experiment_).first->second;
  } catch (const th::InputError& error) {
    lacks_frozen_ = true;
    experiment_.document().refuse(key, fmt::format("cannot be read: {}", error.what()));
  }
}

const th_predictor* TaskServices::find_frozen(const std::string& name) {
  const Section* section = experiment_.find("frozen." + name);
  if (section == nullptr) {
    lacks_frozen_ = true;
    refuse("there is no table [frozen.{}]", name);
  }
  const auto config = section->as<FrozenConfig>();
  return load_frozen(section->key() + ".init", config.init, config.precision).as_abi();
}

const th_predictor* TaskServices::find_reference(const std::string& name) {
  if (!name.empty()) return find_frozen(name);
  if (experiment_.find("frozen.reference") != nullptr) return find_frozen("reference");
  if (!experiment_.init() && !has_state_dict(model_.model()) && !trains_only_new_adapters()) {
    refuse("it needs a reference model: set model.init, or add [frozen.reference]");
  }
  if (!starting_model_) starting_model_.emplace(model_, PredictorAdapter::Adapters::kOff);
  return starting_model_->as_abi();
}

void TaskServices::settle_reference() {
  const std::optional<std::string> init = experiment_.init();
  if (!starting_model_ || trains_only_new_adapters()) return;
  if (!init && !has_state_dict(model_.model())) return;
  starting_model_->redirect_to(
      load_frozen(init ? "model.init" : "model", init, model_).predictor());
}

// If so, the model without its adapters stays what it was before step 1.
bool TaskServices::trains_only_new_adapters() const {
  const auto moves = [](const Parameter& each) { return each.is_unfrozen && each.is_trainable; };
  return has_new_adapters_ && model_.model().can_skip_adapters() &&
         std::ranges::none_of(model_.parameters().all(), moves);
}

const th_judge* TaskServices::find_runner(const std::string& language) {
  const th_judge* runner = runners_.find(language);
  return judges_.try_emplace(language, runner, model_.mesh().replica).first->second.as_abi();
}

const th_scorer* TaskServices::find_reward(const std::string& name, const std::string& language) {
  return rewards_
      .try_emplace({name, language}, name, language, experiment_, runners_, model_.mesh().replica)
      .first->second.as_abi();
}

std::vector<const char*> TaskServices::reward_names() const {
  std::vector<const char*> names;
  for (const Section* section : experiment_.all("reward")) names.push_back(section->name().c_str());
  return names;
}

}  // namespace trainhost
