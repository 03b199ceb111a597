#pragma once

#include "host/checkpoint/safetensors.hpp"
#include "host/support/json.hpp"

namespace trainhost {

// A checkpoint's folder, found whole. Its manifest lists every other file with its hash.
class Checkpoint {
 public:
  static constexpr int kFormat = 1;
  static constexpr const char* kManifest = "manifest.json";
  static constexpr const char* kModel = "model.safetensors";
  static constexpr const char* kAverage = "average.safetensors";
  static constexpr const char* kOptimizer = "optimizer.safetensors";
  static constexpr const char* kTokenizer = "tokenizer.state";
  static constexpr const char* kVocabulary = "vocabulary.json";

  class Damaged : public th::InputError {
    using InputError::InputError;
  };

  // Checks every byte, and throws Damaged with the file's name if one is wrong.
  explicit Checkpoint(fs::path folder);

  // The folder appears whole or not at all. `fill` writes the files, and returns the manifest's
  // own entries.
  static void write(const fs::path& folder, const std::function<Json(const fs::path&)>& fill);

  const fs::path& folder() const { return folder_; }
  const Json& operator[](const char* key) const { return manifest_.at(key); }
  int64_t step() const { return manifest_.at("step"); }

  bool has(const std::string& file) const { return manifest_.at("files").contains(file); }
  std::string read(const std::string& file) const { return read_file(folder_ / file); }
  SafetensorsFile tensors(const std::string& file) const { return SafetensorsFile(folder_ / file); }
  // The file of weights to use the model with: their moving average, if the run kept one.
  const char* weights_in_use() const { return has(kAverage) ? kAverage : kModel; }

 private:
  void verify();

  fs::path folder_;
  Json manifest_;
};

}  // namespace trainhost
