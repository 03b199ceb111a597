#pragma once

#include "host/checkpoint/safetensors.hpp"
#include "host/support/json.hpp"

namespace trainhost {

// A checkpoint's folder, verified to be complete. Its manifest lists every other file with its
// hash.
class Checkpoint {
 public:
  // Format 2 is format 1 with the frozen weights in files of their own.
  static constexpr int kFormat = 2;
  static constexpr const char* kManifest = "manifest.json";
  // The stems of files of tensors.
  static constexpr const char* kModel = "model";
  static constexpr const char* kAverage = "average";
  static constexpr const char* kFrozen = "frozen";
  static constexpr const char* kOptimizer = "optimizer";
  static constexpr const char* kTokenizer = "tokenizer.state";
  static constexpr const char* kVocabulary = "vocabulary.json";

  class Damaged : public th::InputError {
    using InputError::InputError;
  };

  // Checks every byte, and throws Damaged with the file's name if one is wrong.
  explicit Checkpoint(fs::path folder);

  // Opens a checkpoint that another rank has just verified.
  static Checkpoint unchecked(fs::path folder);
  // A folder's manifest, without checking anything. Null if it cannot be read.
  static Json peek(const fs::path& folder);
  // Refuses entries that would make a manifest too large or too deep to read back.
  static void check_fit(const Json& entries);
  // Each part of the host reads its own entries of a manifest. Should `body` meet a malformed one,
  // the checkpoint that was opened last is refused.
  static int blaming_manifests(const std::function<int()>& body);

  // Writes the last file of a new checkpoint. `hashes` has those of the other files that are known
  // already.
  static void write_manifest(const fs::path& folder, const Json& entries, const Json& hashes);
  // "model.safetensors", or one of several: "model-00001-of-00004.safetensors".
  static std::string tensor_file(const std::string& stem, size_t index, size_t count);
  // Those of a manifest's `files` that hold tensors under this stem.
  static Json tensor_files_in(const Json& files, const std::string& stem);

  const fs::path& folder() const { return folder_; }
  const Json& operator[](const char* key) const { return manifest_.at(key); }
  // Null if the manifest has no such entry.
  const Json& find(const char* key) const { return member(manifest_, key); }
  int64_t step() const { return manifest_.at("step"); }

  bool has(const std::string& file) const { return manifest_.at("files").contains(file); }
  std::string read(const std::string& file) const { return read_file(folder_ / file); }
  // The hash of each file of tensors with this stem, by name. The frozen weights are part of both
  // the model and its average.
  Json tensor_files(const std::string& stem) const;
  SavedTensors tensors(const std::string& stem) const;
  // The weights to use the model with: their moving average, if the run kept one.
  const char* inference_weights() const {
    return tensor_files(kAverage).empty() ? kModel : kAverage;
  }

 private:
  Checkpoint() = default;

  void verify();

  fs::path folder_;
  Json manifest_;
};

}  // namespace trainhost
