#pragma once

#include <trainhost/runner.hpp>

#include "host/generate/rollout_stats.hpp"
#include "host/parallel/group.hpp"
#include "host/support/phase.hpp"

namespace trainhost {

// A runner as a task gets it. The ranks of a replica must make the same examples, and a flaky test
// could give them different verdicts. So their leader runs the tests for all of them.
class ReplicaJudge {
 public:
  ReplicaJudge(const th_judge* runner, const Group& replica)
      : runner_(runner),
        replica_(replica),
        abi_{sizeof(th_judge), this, th::callback<&ReplicaJudge::judge>} {}
  ReplicaJudge(const ReplicaJudge&) = delete;
  ReplicaJudge& operator=(const ReplicaJudge&) = delete;

  const th_judge* as_abi() const { return &abi_; }

 private:
  void judge(const th_trial* trials, size_t count, th_error* (*visit)(void*, const th_ruling*),
             void* visitor) const {
    const Stopwatch stopwatch;
    const Json rulings = replica_.broadcast_result([&] {
      Json own = Json::array();
      auto keep = [&](const th_ruling* ruling) {
        own.push_back({ruling->verdict, th::view(ruling->detail)});
      };
      th::check(runner_->judge(runner_->context, trials, count, th::callback_of(keep), &keep));
      return own;
    });
    if (RolloutStats* stats = RolloutRecorder::stats()) {
      stats->testing_seconds += stopwatch.seconds();
    }
    for (const Json& each : rulings) {
      const th_ruling ruling{sizeof(th_ruling), each[0],
                             th::borrow(each[1].get_ref<const std::string&>())};
      th::check(visit(visitor, &ruling));
    }
  }

  const th_judge* runner_;
  Group replica_;
  th_judge abi_;
};

}  // namespace trainhost
