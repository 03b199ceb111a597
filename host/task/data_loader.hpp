#pragma once

#include <future>

#include "host/checkpoint/checkpointer.hpp"
#include "host/data/sampler.hpp"
#include "host/task/model_context.hpp"
#include "host/task/task_batch.hpp"

namespace trainhost {

// Decides what each step trains on: all ranks draw the same records, and each reads its part.
// While one step computes, a thread reads the next one's, and prepares those of pure tasks.
class DataLoader : public Stateful {
 public:
  // Tokenises the training data if the cache lacks it.
  DataLoader(const Config& config, Datasets& data, const ModelContext& context);

  // The position after the last step taken, not the one that was prefetched.
  Json save(CheckpointDraft& draft) const override;
  void load(const Json& entry, const Checkpoint& checkpoint) override;

  // After any `load`: works out the run's last step and the size of its micro-batches.
  void plan_run(const Checkpoint* resumed);

  // The batch of `step`, which must follow the last one taken.
  StepBatch next(int64_t step);
  // Waits until the batch of `step` is read. Bad data shows here.
  void prefetch(int64_t step);
  // Has the tasks that are not pure make their examples, for which they may run the model or tests.
  void prepare(std::span<TaskBatch> batches) const;

  // From train.steps, tokens or epochs.
  int64_t last_step() const { return last_step_; }
  // train.micro_batch_tokens, or its default if the run needs one.
  std::optional<int64_t> micro_batch_tokens() const { return micro_batch_tokens_; }
  // In tokens, judged from the first steps.
  int64_t largest_micro_batch() const { return largest_micro_batch_; }
  // Each task's batch size and the limit of a micro-batch, in words.
  std::string description() const;

 private:
  // The records of one task in one direction.
  struct Stream {
    const Task* task;
    Direction direction;
    std::string name;
    uint64_t key;
    Sampler sampler;
  };

  struct Prefetched {
    StepBatch batches;
    std::vector<Sampler::State> states_after;
  };

  void add_stream(Datasets& data, const Task& task, const Direction& direction);
  void resolve_length(int64_t steps_done);
  void resolve_micro_batch_limit(const Checkpoint* resumed);
  void start_reading(int64_t step);
  std::unique_ptr<Prefetched> read(int64_t step, std::vector<Sampler::State> states) const;
  void make_examples(TaskBatch& batch) const;
  int64_t micro_batch_limit(int64_t own_tokens) const;

  const Config& config_;
  const Predictor& predictor_;
  const Mesh& mesh_;
  Json saved_ = Json::object();
  std::optional<int64_t> micro_batch_tokens_;
  int64_t last_step_ = 0;
  int64_t largest_micro_batch_ = 0;
  // Over all steps taken.
  int64_t records_drawn_ = 0;
  int64_t tokens_drawn_ = 0;
  std::vector<Stream> streams_;
  std::vector<Sampler::State> states_;
  std::unique_ptr<Prefetched> ready_;
  std::future<std::unique_ptr<Prefetched>> reading_;  // Last, so that it ends before what it reads.
};

}  // namespace trainhost
