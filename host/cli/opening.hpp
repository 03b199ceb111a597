// The steps from a command's operand to a model, which the commands share.
#pragma once

#include "host/cli/command.hpp"
#include "host/train/assembly.hpp"

namespace trainhost {

// An experiment, and the checkpoints that its model comes from.
class Opening {
 public:
  // The operand is a config, or with `may_be_run` also a run folder or a checkpoint, whose own
  // config is then used. --set and --checkpoint apply. It starts LibTorch's threads.
  Opening(const Arguments& arguments, bool may_be_run, Placement placement = {});

  // Resolves the config but for the kinds of table in `unneeded`, finds the splits' files,
  // and chooses the device.
  Data& resolve(const std::vector<std::string>& unneeded, const std::vector<std::string>& splits);
  // The same for a run, or a model.init, that is only to be used: it needs none of its data.
  Data& resolve_for_use();
  // For commands that leave the run folder alone: says if `run` would refuse to resume in it.
  void warn_if_unable_to_resume() const;

  Origin origin() const { return {own ? &*own : nullptr, init ? &*init : nullptr, is_only_used_}; }

  // One of the run's own checkpoints. To resume from one, set it before `resolve`.
  std::optional<Checkpoint> own;
  Experiment experiment;
  std::optional<Pretrained> init;

 private:
  Placement placement_;
  std::optional<Data> data_;
  bool is_only_used_ = false;
};

inline constexpr Flag kNprocFlag{"nproc", "N", "Run as this many ranks, on this machine"};

// Runs `body` on each rank: those that --nproc asks for, or this one of a launcher's.
int on_each_rank(const Arguments& arguments, const std::function<int(World&)>& body);

struct Choice {
  const Task* task;
  Direction direction;
};

// What to do if several tasks have the direction that was asked for.
enum class Ties { kTakeFirst, kRefuse };

// The task and direction that --task, --from and --to pick, among the tasks that are `suited`.
Choice choose_task(const Assembly& assembly, const Arguments& arguments, Ties ties,
                   const std::function<bool(const Task&)>& suited);

}  // namespace trainhost
