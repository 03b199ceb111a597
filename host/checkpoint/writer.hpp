#pragma once

#include <future>

#include "host/checkpoint/checkpoint.hpp"

namespace trainhost {

// A checkpoint's folder while it is being filled.
class Draft {
 public:
  Draft(const Mesh& mesh, fs::path folder) : mesh_(mesh), folder_(std::move(folder)) {}

  // For the leader's small files.
  const fs::path& folder() const { return folder_; }
  // All ranks call it. Each tensor is put together on one rank, one at a time, and written whole,
  // so the files show nothing of the mesh. With `in_one_file`, that rank is always the leader.
  void add_tensors(const std::string& stem, const Shards& shards, bool in_one_file);

  // The files of tensors that this rank wrote.
  const std::vector<std::string>& own_files() const { return own_files_; }

 private:
  std::vector<int> choose_writers(const Shards& shards) const;
  void send(const Shard& shard, int writer) const;
  th::Tensor collect(const Shard& shard) const;

  const Mesh& mesh_;
  fs::path folder_;
  std::vector<std::string> own_files_;
};

// Writes checkpoints with all ranks. Training waits only while the files are copied to the system's
// cache, which serves as the snapshot. Checksums and the way to the disk are left to a thread.
class CheckpointWriter {
 public:
  explicit CheckpointWriter(const Mesh& mesh);

  // `fill` returns the manifest's own entries. The folder appears whole or not at all, and then the
  // leader's thread calls `once_whole`.
  void write(const fs::path& folder, const std::function<Json(Draft&)>& fill,
             std::function<void()> once_whole);
  // These throw if the last checkpoint could not be finished.
  void wait();
  void check();

 private:
  const Mesh& mesh_;
  Group background_;
  std::future<void> finishing_;
};

}  // namespace trainhost
