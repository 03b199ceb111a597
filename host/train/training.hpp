#pragma once

#include "host/checkpoint/run_folder.hpp"
#include "host/checkpoint/writer.hpp"
#include "host/train/average.hpp"
#include "host/train/bests.hpp"
#include "host/train/evaluation.hpp"
#include "host/train/loggers.hpp"
#include "host/train/monitors.hpp"
#include "host/train/outputs.hpp"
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
  // Trains the next step. What tasks keep goes to `outputs`, if there are any.
  StepResult step(Outputs* outputs);
  Evaluator::Report evaluate(const fs::path& hypotheses);
  // As CheckpointWriter::write.
  void save(const fs::path& checkpoint_folder, std::function<void()> once_whole);

  // For the banner and `trainhost check`.
  Texts facts() const;

  Assembly& assembly;
  const Checkpoint* resumed;
  Json inputs;
  Loggers loggers;
  Monitors monitors;
  Optimizer optimizer;
  Planner planner;
  Evaluator evaluator;
  Schedule schedule;
  Progress progress;
  Bests bests;
  LossScale loss_scale;
  Inspector inspector;
  std::string memory_needed;
  std::unique_ptr<Stepper> stepper;
  std::optional<Average> average;
  CheckpointWriter writer;
};

}  // namespace trainhost
