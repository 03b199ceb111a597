// The steps from a command's operand to a model, which the commands share.
#pragma once

#include "host/cli/command.hpp"
#include "host/task/model_context.hpp"

namespace trainhost {

// An experiment, and the checkpoints that its model comes from.
class ExperimentLoader {
 public:
  // The operand is a config, or with `may_be_run` also a run folder or a checkpoint, whose own
  // config is then used, or a Hugging Face model. --set and --checkpoint apply. It starts
  // LibTorch's threads.
  ExperimentLoader(const Arguments& arguments, bool may_be_run, LaunchInfo launch = {});

  // Resolves the config but for the kinds of table in `unneeded`, finds the splits' files,
  // and chooses the device.
  Datasets& resolve(const std::vector<std::string>& unneeded,
                    const std::vector<std::string>& splits);
  // Resolves a run, or a model.init, for inference, which needs none of its data.
  Datasets& resolve_for_inference();
  // For commands that leave the run folder alone: says if `run` would refuse to resume in it.
  void warn_if_unable_to_resume() const;

  // To resume from one of the run's checkpoints, call this before `resolve`.
  void resume_from(Checkpoint checkpoint) { checkpoint_ = std::move(checkpoint); }

  Experiment& experiment() { return experiment_; }
  const Config& config() const { return experiment_.config(); }
  // The run's own checkpoint that the model comes from, or null.
  const Checkpoint* checkpoint() const { return checkpoint_ ? &*checkpoint_ : nullptr; }
  ModelSource source() const {
    return {checkpoint(), init_ ? &*init_ : nullptr, is_inference_only_};
  }

 private:
  std::optional<Checkpoint> checkpoint_;
  Experiment experiment_;
  std::optional<Pretrained> init_;
  LaunchInfo launch_;
  // Whether the operand is a Hugging Face model.
  bool is_published_;
  std::optional<Datasets> data_;
  bool is_inference_only_ = false;
};

// Runs `body` on each rank: those that --nproc asks for, or this one of a launcher's.
int on_each_rank(const Arguments& arguments, const std::function<int(World&)>& body);

struct TaskChoice {
  const Task* task;
  Direction direction;
};

// What to do if several tasks have the direction that was asked for.
enum class Ties { kTakeFirst, kRefuse };

// The task and direction that --task, --from and --to pick, among the tasks that are `suited`.
TaskChoice choose_task(const ModelContext& context, const Arguments& arguments, Ties ties,
                       const std::function<bool(const Task&)>& suited);

}  // namespace trainhost
