#pragma once

#include "host/task/task_batch.hpp"
#include "host/train/gradients.hpp"

namespace trainhost {

// The optional checks of an update that [health] asks for. All ranks make the same calls.
class HealthChecks {
 public:
  HealthChecks(const Config& config, const Predictor& predictor);

  void begin_step(int64_t step);

  // Checks that ranks which share examples have made the same ones. In a step that is replayed, it
  // also computes the gradients a first time, keeps their hashes, and zeroes them again.
  void before_gradients(std::span<const TaskBatch> batches, const std::function<void()>& compute,
                        const Gradients& accumulated);
  // Checks the reduced gradients. They are `scale` times too large, which in fp16 may overflow.
  void after_gradients(std::span<const TaskBatch> batches, const std::vector<bool>& touched,
                       double scale);
  // Checks that all copies of the weights are still equal.
  void check_weights(const Instance& optimizer) const;

  // The norms of each layer's weights and gradients, if this step has measured them.
  Metrics layer_norms() const { return {norms_.begin(), norms_.end()}; }

 private:
  // What each rank has measured of its shards: by parameter, then by shard, then by rank.
  using Measurements = std::map<std::string, std::map<std::string, std::map<int, Json>>>;

  void check_examples(std::span<const TaskBatch> batches) const;
  void check_replay(const Json& first, std::span<const TaskBatch> batches) const;
  Json gradient_hashes() const;
  Shards gradients() const;
  Measurements all_gather(const Shards& shards,
                          const std::function<Json(const th::Tensor&)>& measure) const;
  std::map<std::string, double> squares_by_parameter(const Shards& shards) const;

  const Predictor& predictor_;
  const Parameters& parameters_;
  bool checks_sanity_;
  int64_t replay_every_;
  int64_t norms_every_;
  int64_t step_ = 0;
  Json first_hashes_;
  bool has_named_untouched_ = false;
  std::map<std::string, double> norms_;
};

}  // namespace trainhost
