// A reward's methods; reward.h explains them. `score` takes all samples, or one at a time.
//
//   void declare(const th::RewardSetup& setup, th_reward_info& info);  // optional
//   std::vector<double> score(std::span<const th::Record> samples);
//   double score(th::Record sample);
#pragma once

#include <trainhost/reward.h>

#include <trainhost/runner.hpp>

namespace th {

// A reward as a task uses it, or a metric as a reward does.
class Scorer {
 public:
  Scorer() = default;
  explicit Scorer(const th_scorer* scorer) : scorer_(scorer) {}

  std::string_view needs() const { return scorer_->needs; }

  std::vector<double> score(std::span<const Record> samples) const {
    std::vector<th_record> lent;
    for (const Record& each : samples) {
      lent.push_back({each.columns().data(), each.columns().size()});
    }
    std::vector<double> rewards(lent.size());
    check(scorer_->score(scorer_->context, lent.data(), lent.size(), rewards.data()));
    return rewards;
  }

 private:
  const th_scorer* scorer_ = nullptr;
};

class RewardSetup {
 public:
  explicit RewardSetup(const th_reward_setup* setup) : setup_(setup) {}

  std::string_view language() const { return setup_->language; }

  Judge runner(std::string_view language) const {
    const th_judge* found = nullptr;
    check(setup_->find_runner(setup_->context, borrow(language), &found));
    return Judge(found);
  }
  Scorer metric(std::string_view name) const {
    const th_scorer* found = nullptr;
    check(setup_->find_metric(setup_->context, borrow(name), &found));
    return Scorer(found);
  }

 private:
  const th_reward_setup* setup_;
};

template <class Class>
th_plugin reward(About about) {
  using detail::on;
  auto table = sized<th_reward>();
  if constexpr (requires { &Class::declare; }) {
    table.declare = [](void* instance, const th_reward_setup* setup, th_reward_info* info) {
      return on<Class>(instance, [&](Class& self) { self.declare(RewardSetup(setup), *info); });
    };
  }
  table.score = [](void* instance, const th_record* given, size_t count, double* rewards) {
    return on<Class>(instance, [&](Class& self) {
      const std::vector<Record> samples(given, given + count);
      if constexpr (std::is_invocable_v<decltype(&Class::score), Class&, Record>) {
        std::ranges::transform(samples, rewards, std::bind_front(&Class::score, &self));
      } else {
        const std::vector<double> scores = self.score(samples);
        if (scores.size() != count) throw std::logic_error("each sample needs one reward");
        std::ranges::copy(scores, rewards);
      }
    });
  };
  return detail::describe<Class>(TH_KIND_REWARD, std::move(about), table);
}

}  // namespace th
