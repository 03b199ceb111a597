#pragma once

#include "host/checkpoint/run_folder.hpp"
#include "host/cli/command.hpp"
#include "host/config/changes.hpp"

namespace trainhost {

// Decides whether `trainhost run` may use its run folder, and what it goes on from. A run belongs
// to the config file that trained it last. Only the leader calls these, in this order.
class RunStart {
 public:
  RunStart(const Arguments& arguments, const Experiment& experiment, RunFolder& folder);

  // It locks a folder that holds a run, and writes nothing else.
  std::optional<Checkpoint> choose_checkpoint();
  // Refuses to go on with another config file's run, unless that changes nothing but paths.
  // `changes` is null if there is no checkpoint to compare with.
  void check_owner(const std::vector<Change>* changes) const;
  // Refuses a --fresh that would move aside something that the new run needs.
  void check_inputs_lie_outside(const Json& inputs) const;
  // Makes the folder this run's, and returns what to record in it with `write_owner`.
  Json take_folder();

  // For the last line of a run that has stopped.
  std::string how_to_resume() const;

 private:
  // Whether the path under `key` in the owner's record is `path`, or was moved there with the run.
  bool is_recorded(const char* key, const fs::path& path) const;
  bool is_owner(const std::vector<Change>* changes) const;
  std::optional<Checkpoint> resume_own() const;

  const Arguments& arguments_;
  const Experiment& experiment_;
  RunFolder& folder_;
  fs::path config_;
  bool is_fresh_;
  bool has_run_ = false;
  bool is_rewinding_ = false;
  Json owner_;
  std::optional<fs::path> branches_from_;
};

}  // namespace trainhost
