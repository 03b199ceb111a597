// A runner's methods; runner.h explains them.
//
//   void start(const th_runner_setup& setup);
//   void judge(std::span<const th::Trial> trials, const th::RulingSink& sink);
#pragma once

#include <trainhost/runner.h>

#include <trainhost/plugin.hpp>
#include <trainhost/record.hpp>

namespace th {

// A candidate solution, with the problem to test it on.
struct Trial {
  std::string_view problem;
  std::string_view candidate;
};

// The result of a trial: a verdict and a message.
struct Ruling {
  th_verdict verdict = 0;
  std::string detail{};

  bool passed() const { return verdict == TH_VERDICT_PASSED; }
};

// A record's problem in a language. It is empty if the record has none.
inline std::string_view problem_of(Record record, std::string_view language) {
  const std::string name = std::string(TH_COLUMN_TESTS_PREFIX).append(language);
  return record.has(name.c_str()) ? record.text(name.c_str()) : std::string_view();
}

// A runner, as a task or a metric uses it.
class Judge {
 public:
  Judge() = default;
  explicit Judge(const th_judge* judge) : judge_(judge) {}

  void judge(std::span<const Trial> trials, const std::function<void(Ruling)>& visit) const {
    std::vector<th_trial> lent;
    for (const Trial& trial : trials) {
      lent.push_back({sizeof(th_trial), borrow(trial.problem), borrow(trial.candidate)});
    }
    auto unwrap = [&](const th_ruling* ruling) {
      visit({ruling->verdict, std::string(view(ruling->detail))});
    };
    check(judge_->judge(judge_->context, lent.data(), lent.size(), callback_of(unwrap), &unwrap));
  }

  std::vector<Ruling> judge(std::span<const Trial> trials) const {
    std::vector<Ruling> rulings;
    judge(trials, [&](Ruling ruling) { rulings.push_back(std::move(ruling)); });
    return rulings;
  }

 private:
  const th_judge* judge_ = nullptr;
};

class RulingSink {
 public:
  explicit RulingSink(const th_ruling_sink* sink) : sink_(sink) {}

  void ruling(const Ruling& ruling) const {
    const th_ruling lent{sizeof(th_ruling), ruling.verdict, borrow(ruling.detail)};
    check(sink_->ruling(sink_->context, &lent));
  }
  // Checks for cancellation, and throws if the run has been asked to stop.
  void proceed() const { check(sink_->proceed(sink_->context)); }

 private:
  const th_ruling_sink* sink_;
};

template <class Class>
th_plugin runner(About about) {
  using detail::on;
  auto table = sized<th_runner>();
  table.start = [](void* instance, const th_runner_setup* setup) {
    return on<Class>(instance, [&](Class& self) { self.start(current(*setup)); });
  };
  table.judge = [](void* instance, const th_trial* trials, size_t count,
                   const th_ruling_sink* sink) {
    return on<Class>(instance, [&](Class& self) {
      std::vector<Trial> views;
      for (const th_trial& trial : current_array(trials, count)) {
        views.push_back({view(trial.problem), view(trial.candidate)});
      }
      self.judge(views, RulingSink(sink));
    });
  };
  return detail::describe<Class>(TH_KIND_RUNNER, std::move(about), table);
}

}  // namespace th
