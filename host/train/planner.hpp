#pragma once

#include <future>

#include "host/data/sampler.hpp"
#include "host/train/assembly.hpp"
#include "host/train/share.hpp"

namespace trainhost {

// Decides what each step trains on: all ranks draw the same records, and each reads a run of them.
// While one step computes, it reads the next one's, and prepares those of pure tasks, on a thread.
class Planner {
 public:
  // Tokenises the training data if the cache lacks it.
  Planner(Assembly& assembly, const Checkpoint* resumed);

  // The shares of `step`, which must follow the last one taken, by task and direction.
  std::deque<Share> take(int64_t step);
  // Starts planning `step`, if that has not begun, and waits for it. Bad data shows here.
  void look_ahead_to(int64_t step);
  // Has the task make its examples, and packs them, unless that is done.
  void prepare(Share& share) const;

  // The run's last step, from train.steps, tokens or epochs.
  int64_t last_step() const { return last_step_; }
  // The tokens in the largest pass through the model, judged from the first steps.
  int64_t largest_pass() const { return largest_pass_; }
  // Each task's batch, and the limit of a pass, in words.
  std::string description() const;

  // The position after the last step taken, not the one that was read ahead.
  Json save() const;

 private:
  struct Feed {
    const Task* task;
    Direction direction;
    std::string name;
    uint64_t key;
    Sampler sampler;
  };
  struct Plan {
    std::deque<Share> shares;
    std::vector<Sampler::State> states_after;
  };

  void add_feed(Assembly& assembly, const Task& task, const Direction& direction);
  void settle_length(const Section& train, int64_t steps_done);
  void settle_pass_limit(Assembly& assembly, const Checkpoint* resumed);
  std::unique_ptr<Plan> plan(int64_t step, std::vector<Sampler::State> states) const;
  int64_t pass_tokens(int64_t own_tokens) const;

  const Mesh& mesh_;
  Json saved_;
  std::optional<int64_t> micro_batch_tokens_;
  int64_t last_step_ = 0;
  int64_t largest_pass_ = 0;
  // What the steps taken have drawn.
  int64_t records_drawn_ = 0;
  int64_t tokens_drawn_ = 0;
  std::vector<Feed> feeds_;
  std::vector<Sampler::State> states_;
  std::unique_ptr<Plan> ready_;
  std::future<std::unique_ptr<Plan>> planning_;  // Last, so that it ends before what it reads.
};

}  // namespace trainhost
