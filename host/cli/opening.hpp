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
  Opening(const Arguments& arguments, bool may_be_run);

  // Resolves the config but for the kinds of table in `unneeded`, and finds the splits' files.
  void resolve(const std::vector<std::string>& unneeded, const std::vector<std::string>& splits);
  Origin origin() const { return {own ? &*own : nullptr, init ? &*init : nullptr}; }

  // One of the run's own checkpoints. To resume from one, set it before `resolve`.
  std::optional<Checkpoint> own;
  Experiment experiment;
  std::optional<Checkpoint> init;
  std::optional<Data> data;
};

// The task and direction that --task, --from and --to pick, among the tasks that are `suited`.
std::pair<const Task*, Direction> choose_task(const Assembly& assembly, const Arguments& arguments,
                                              const std::function<bool(const Task&)>& suited);

}  // namespace trainhost
