#include "host/train/bests.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {

Bests::Bests(const Section& eval, std::map<std::string, bool> known, const Json& saved)
    : kept_(eval.get<std::vector<std::string>>("best")),
      stop_on_(eval.find<std::string>("stop_on").value_or(kept_.empty() ? "" : kept_[0])),
      patience_(eval.find<int64_t>("patience")) {
  if (patience_ && stop_on_.empty()) {
    eval.refuse("patience", "needs a metric to watch: set eval.best or eval.stop_on");
  }
  if (patience_ && eval["every"] == 0) eval.refuse("patience", "needs eval.every");
  const auto watch = [&](const char* option, const std::string& name) {
    if (!known.contains(name)) {
      std::vector<std::string> names;
      for (const auto& [each, higher_is_better] : known) names.push_back(each);
      eval.refuse(option,
                  fmt::format("names '{}', which this run does not report. {}", name,
                              names.empty() ? "It has no valid data." : suggestion(name, names)));
    }
    higher_is_better_[name] = known[name];
    if (saved.contains(name)) state_[name] = saved[name];
  };
  for (const std::string& name : kept_) watch("best", name);
  if (!stop_on_.empty()) watch("stop_on", stop_on_);
}

bool Bests::record(int64_t step, const Numbers& numbers) {
  bool has_new_best = false;
  for (const auto& [name, value] : numbers) {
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

void Bests::forget_all_but(int64_t step) {
  for (const std::string& name : kept_) {
    if (member(member(state_, name), "step") != step) state_.erase(name);
  }
}

bool Bests::is_out_of_patience() const {
  return patience_ && state_.contains(stop_on_) &&
         state_[stop_on_]["evaluations_since"] >= *patience_;
}

std::set<int64_t> Bests::steps() const {
  std::set<int64_t> steps;
  for (const std::string& name : kept_) {
    if (state_.contains(name)) steps.insert(state_[name]["step"].get<int64_t>());
  }
  return steps;
}

}  // namespace trainhost
