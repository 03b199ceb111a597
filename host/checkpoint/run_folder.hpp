#pragma once

#include <optional>
#include <set>

#include "host/checkpoint/checkpoint.hpp"

namespace trainhost {

// Which checkpoints pruning leaves.
struct Retention {
  size_t newest;
  // Multiples of this step, unless it is 0.
  int64_t every;
  std::set<int64_t> bests;
  // All checkpoints before this step are kept.
  int64_t before;
};

// The folder that a run writes to. Making this object creates nothing.
//
// A run starts only in a folder that is new or its own. There it changes only what it wrote itself,
// and what it has to take back is moved aside. Nothing but pruning deletes.
class RunFolder {
 public:
  static constexpr const char* kConfig = "config.toml";

  explicit RunFolder(fs::path path) : path_(std::move(path)) {}
  // The run that has `checkpoint` among its own, if there is one.
  static std::optional<RunFolder> holding(const Checkpoint& checkpoint);

  const fs::path& path() const { return path_; }
  bool holds_a_run() const;
  // For a folder that holds no run: refuses it if it has more than the file `config`, the job's
  // logs, hidden files and empty folders.
  void check_vacant(const fs::path& config) const;

  // Keeps other processes out for as long as this object lives. It creates the folder.
  void lock();
  // Moves the run in it aside, and returns where to.
  fs::path vacate();

  void write_config(std::string_view toml) const;
  void write_status(const Json& fields) const;
  // Which config file the run belongs to, and what it branched off from.
  void write_owner(const Json& fields) const;
  // These are null if there is none that can be read.
  Json status() const;
  Json owner() const;

  fs::path checkpoint_path(int64_t step) const;
  bool owns(const Checkpoint& checkpoint) const;
  // The steps that have a checkpoint, in ascending order.
  std::vector<int64_t> steps() const;

  // The newest whole checkpoint, if there is any checkpoint. It names the damaged ones on the way,
  // and refuses if all are.
  std::optional<Checkpoint> newest() const;
  // `which` is "last", "best" or a step.
  Checkpoint find(const std::string& which) const;

  // Before training on from `step`: later checkpoints, hypotheses and traces are moved aside, so
  // that none is lost and none is taken for this run's.
  void rewind_to(int64_t step) const;
  // Before saving `step` again: moves its checkpoint aside if the user has added files to it.
  void make_room_for(int64_t step) const;
  // Deletes the checkpoints that are not retained, unless the user has added files to them.
  void prune(const Retention& retention) const;

 private:
  Checkpoint newest_of(const std::vector<int64_t>& all) const;
  Json read_object(const char* name) const;

  fs::path path_;
  std::optional<File> lock_;
};

// The checkpoint at `path`, or the one that `which` picks in the run there.
Checkpoint open_checkpoint(const fs::path& path, const std::string& which = "last");

}  // namespace trainhost
