#pragma once

#include "host/checkpoint/run_folder.hpp"
#include "host/train/average.hpp"
#include "host/train/bests.hpp"
#include "host/train/evaluation.hpp"
#include "host/train/loggers.hpp"
#include "host/train/progress.hpp"
#include "host/train/schedule.hpp"

namespace trainhost {

// All the parts of a training run, and all of its state. Making one checks everything that can be
// checked before step 1, and writes only to the token cache.
struct Training {
  // `resumed` is the checkpoint that `assembly` was made from, or null.
  Training(Assembly& assembly, const Checkpoint* resumed);

  // Gives the weights, the gradients and the optimizer's state their memory and values.
  void allocate();
  void save(const fs::path& checkpoint_folder) const;

  // For the banner and `trainhost check`.
  Texts facts() const;

  Assembly& assembly;
  const Checkpoint* resumed;
  Json inputs;
  Loggers loggers;
  Optimizer optimizer;
  Planner planner;
  Evaluator evaluator;
  Schedule schedule;
  Progress progress;
  Bests bests;
  std::optional<Average> average;
};

}  // namespace trainhost
