#include "host/eval/best_metrics.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {

BestMetrics::BestMetrics(const EvalConfig& eval, std::map<std::string, bool> known)
    : kept_(eval.best),
      stop_on_(eval.stop_on.value_or(kept_.empty() ? "" : kept_[0])),
      patience_(eval.patience) {
  if (patience_ && stop_on_.empty()) {
    eval.refuse("patience", "needs a metric to watch: set eval.best or eval.stop_on");
  }
  if (patience_ && eval.every == 0) eval.refuse("patience", "needs eval.every");
  const auto watch = [&](const char* option, const std::string& name) {
    if (!known.contains(name)) {
      std::vector<std::string> names;
      for (const auto& [each, higher_is_better] : known) names.push_back(each);
      eval.refuse(option,
                  fmt::format("names '{}', which this run does not report. {}", name,
                              names.empty() ? "It has no valid data." : suggestion(name, names)));
    }
    higher_is_better_[name] = known[name];
  };
  for (const std::string& name : kept_) watch("best", name);
  if (!stop_on_.empty()) watch("stop_on", stop_on_);
}

void BestMetrics::load(const Json& entry, const Checkpoint& /*checkpoint*/) {
  for (const auto& [name, best] : entry.items()) {
    if (higher_is_better_.contains(name)) state_[name] = best;
  }
}

bool BestMetrics::update(int64_t step, const Metrics& metrics) {
  bool has_new_best = false;
  for (const auto& [name, value] : metrics) {
    if (!higher_is_better_.contains(name)) continue;
    const Json& best = member(member(state_, name), "value");
    if (std::isfinite(value) &&
        (best.is_null() || (higher_is_better_[name] ? value > best : value < best))) {
      state_[name] = {{"value", value}, {"step", step}, {"evaluations_since", 0}};
      has_new_best = has_new_best || std::ranges::count(kept_, name) > 0;
    } else if (!best.is_null()) {
      state_[name]["evaluations_since"] = state_[name]["evaluations_since"].get<int64_t>() + 1;
    }
  }
  return has_new_best;
}

void BestMetrics::forget_all_but(int64_t step) {
  for (const std::string& name : kept_) {
    if (member(member(state_, name), "step") != step) state_.erase(name);
  }
}

bool BestMetrics::is_out_of_patience() const {
  return patience_ && state_.contains(stop_on_) &&
         state_[stop_on_]["evaluations_since"] >= *patience_;
}

std::set<int64_t> BestMetrics::steps() const {
  std::set<int64_t> steps;
  for (const std::string& name : kept_) {
    if (state_.contains(name)) steps.insert(state_[name]["step"].get<int64_t>());
  }
  return steps;
}

}  // namespace trainhost
