#pragma once

#include <optional>
#include <set>

#include "host/checkpoint/checkpoint.hpp"

namespace trainhost {

// The folder that a run writes to. Making this object creates nothing.
class RunFolder {
 public:
  explicit RunFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  bool holds_a_run() const;

  // Keeps other processes out for as long as this object lives. It creates the folder.
  void lock();
  // Moves the run in it aside, and returns where to.
  fs::path vacate();

  void write_config(std::string_view toml) const;
  void write_status(const Json& fields) const;
  // Null if there is none that can be read.
  Json status() const;

  fs::path checkpoint_path(int64_t step) const;
  bool owns(const Checkpoint& checkpoint) const;
  // In rising order.
  std::vector<int64_t> steps() const;

  // The newest whole checkpoint, if there is any checkpoint. It names the damaged ones on the way,
  // and refuses if all are.
  std::optional<Checkpoint> newest() const;
  // `which` is "last", "best" or a step.
  Checkpoint find(const std::string& which) const;

  // Before training on from `step`: later checkpoints are moved aside, so that none is lost and
  // none is taken for this run's.
  void rewind_to(int64_t step) const;
  // Removes all checkpoints but the newest `keep`, multiples of `keep_every`, and `bests`.
  void prune(size_t keep, int64_t keep_every, const std::set<int64_t>& bests) const;

 private:
  Checkpoint newest_of(const std::vector<int64_t>& all) const;

  fs::path path_;
  std::optional<File> lock_;
};

// The checkpoint at `path`, or the one that `which` picks in the run there.
Checkpoint open_checkpoint(const fs::path& path, const std::string& which = "last");

}  // namespace trainhost
