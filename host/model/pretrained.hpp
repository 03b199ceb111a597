#pragma once

#include <set>

#include "host/config/experiment.hpp"
#include "host/data/vocabulary.hpp"
#include "host/model/huggingface.hpp"

namespace trainhost {

// What an `init` names: a run, a checkpoint, a Hugging Face folder, or a model on the Hub.
class Pretrained {
 public:
  struct Weight {
    th::Shape shape;
    // Its elements from the index `start` on.
    std::function<void(int64_t start, std::span<float> run)> read;
  };

  // Plugins are looked up by name alone, on the plugin path of `user`.
  Pretrained(const std::string& location, const Experiment& user);

  const fs::path& folder() const { return folder_; }
  // Null if it is Hugging Face's.
  const Checkpoint* checkpoint() const { return checkpoint_ ? &*checkpoint_ : nullptr; }
  // As in a resolved config.
  const Json& tables() const { return checkpoint_ ? (*checkpoint_)["config"] : foreign_->tables(); }
  // That of a run which starts from it, and so inherits its model and tokenizer.
  Experiment experiment() const;
  std::vector<std::string> languages() const { return listed("languages"); }
  std::vector<std::string> added_tokens() const { return listed("added_tokens"); }
  // Stands for its weights.
  std::string hash() const;

  void restore(Vocabulary& vocabulary) const;
  // Empty if it has no tokenizer.
  std::vector<std::string> spellings() const;

  std::optional<Weight> weight(const std::string& name) const;
  // The stored tensors that have gone into no weight so far.
  const std::set<std::string>& unread() const { return unread_; }

 private:
  std::vector<std::string> listed(const char* key) const;
  Json hashes_of(const std::vector<fs::path>& files) const;

  Json run_;
  Cache cache_;
  fs::path folder_;
  std::optional<Checkpoint> checkpoint_;
  std::unique_ptr<const HuggingFaceFolder> foreign_;
  std::unique_ptr<const SavedTensors> tensors_;
  mutable std::set<std::string> unread_;
};

}  // namespace trainhost
