#pragma once

#include <future>

#include "host/checkpoint/checkpoint.hpp"

namespace trainhost {

// A checkpoint's folder while it is being filled.
class CheckpointDraft {
 public:
  // `previous` is the checkpoint that the run saved or loaded last, if there is one.
  CheckpointDraft(const Mesh& mesh, fs::path folder, fs::path previous)
      : mesh_(mesh), folder_(std::move(folder)), previous_(std::move(previous)) {}

  // Small files are written straight into the folder, by the leader alone.
  bool is_leader() const { return mesh_.all.is_first(); }
  const fs::path& folder() const { return folder_; }
  // All ranks call it. Each tensor is put together on one rank, one at a time, and written whole,
  // so the files do not depend on the mesh.
  void add_tensors(const std::string& stem, const Shards& shards) {
    write_tensors(stem, shards, false);
  }
  // As `add_tensors`, for a model's weights, which go into one file if the leader holds the whole
  // model. The frozen ones go into files that a run's checkpoints share through hard links.
  void add_weights(const std::string& stem, const Shards& shards);

  // The files of tensors that this rank wrote.
  const std::vector<std::string>& own_files() const { return own_files_; }
  // The hashes of the files that it shares with the previous checkpoint, by name.
  const Json& shared_files() const { return shared_files_; }

 private:
  Json link_frozen(const Shards& frozen) const;
  void write_tensors(const std::string& stem, const Shards& shards, bool in_one_file);
  std::vector<int> choose_writers(const Shards& shards) const;
  void send(const Shard& shard, int writer) const;
  th::Tensor gather(const Shard& shard) const;

  const Mesh& mesh_;
  fs::path folder_;
  fs::path previous_;
  std::vector<std::string> own_files_;
  Json shared_files_ = Json::object();
  bool has_frozen_ = false;
};

// A part of a run whose state goes into checkpoints.
class Stateful {
 public:
  virtual ~Stateful() = default;

  // All ranks call it. It may add files to `draft`, and returns its entry for the manifest.
  virtual Json save(CheckpointDraft& draft) const = 0;
  // `entry` is what `save` returned.
  virtual void load(const Json& entry, const Checkpoint& checkpoint) = 0;
  // False for a part that keeps all of its state in files.
  virtual bool has_entry() const { return true; }
};

// Saves and restores the parts of a run, with all ranks. Training waits only while the files are
// copied to the page cache, which serves as the snapshot. A thread then hashes and syncs them.
class Checkpointer {
 public:
  // `resumed` is null for a new run.
  Checkpointer(const Mesh& mesh, const Checkpoint* resumed);

  // Registers a part under the name of its entry in the manifest. In a resumed run, it also loads
  // the part's state.
  void add(const char* name, Stateful& part);

  // `save_model` writes what is read before any part exists, and returns its entries. The folder
  // appears whole or not at all, and then the leader's thread calls `on_commit`.
  void save(const fs::path& folder, const std::function<Json(CheckpointDraft&)>& save_model,
            std::function<void()> on_commit);
  // These throw if the last checkpoint could not be finished. `check` does not block.
  void wait();
  void check();

 private:
  const Mesh& mesh_;
  const Checkpoint* resumed_;
  fs::path previous_;
  std::vector<std::pair<const char*, const Stateful*>> parts_;
  Group background_;
  std::future<void> finishing_;
};

}  // namespace trainhost
