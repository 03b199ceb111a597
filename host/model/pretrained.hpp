#pragma once

#include <trainhost/adapters.h>

#include <set>

#include "host/config/experiment.hpp"
#include "host/data/vocabulary.hpp"
#include "host/model/classifier_head.hpp"
#include "host/model/huggingface.hpp"
#include "host/model/lineage.hpp"
#include "host/model/peft.hpp"

namespace trainhost {

// What an `init` names: a run, a checkpoint, a bare safetensors file with our parameter names, or a
// Hugging Face model or peft adapter, in a folder or on the Hub.
class Pretrained {
 public:
  struct Weight {
    th::Shape shape;
    // Its elements from the index `start` on.
    std::function<void(int64_t start, std::span<float> run)> read;
  };

  // Plugins are looked up by name alone, on the plugin path of `user`. The weights of a model on
  // the Hub are downloaded only once its config and its tokenizer have been accepted.
  Pretrained(const std::string& location, const Experiment& user);

  const std::string& location() const { return location_; }
  const fs::path& folder() const { return folder_; }
  // Null unless it is an adapter. Its weights are then the base model's, with the adapter's added.
  const PeftAdapter* adapter() const { return adapter_ ? &*adapter_ : nullptr; }
  bool is_huggingface() const { return huggingface_ != nullptr; }
  // A bare file has no settings and no tokenizer, but its header may name its rows.
  bool is_bare() const { return !checkpoint_ && !huggingface_; }
  // Null unless it is a run or a checkpoint.
  const Checkpoint* checkpoint() const { return checkpoint_ ? &*checkpoint_ : nullptr; }
  // Its settings, as the tables of a resolved config.
  const Json& tables() const;
  // The experiment of a run which starts from it, and so inherits its model and tokenizer.
  Experiment experiment() const;
  std::vector<std::string> languages() const { return listed("languages"); }
  std::vector<std::string> added_tokens() const { return listed("added_tokens"); }
  Lineage lineage() const {
    return checkpoint_ ? Lineage::of(*checkpoint_) : Lineage{.is_published = is_huggingface()};
  }
  // What a task's classifier can start from: a Hugging Face model's of that kind, or the one of a
  // run's task with that key.
  ClassifierHead classifier(const std::string& kind, const std::string& task) const;
  // The hash of its weights.
  std::string hash() const;

  void restore(Vocabulary& vocabulary) const;
  // Empty if it does not name its tokens.
  const std::vector<std::string>& spellings() const { return spellings_; }

  // With `merging`, a parameter has its adapters merged into it, and adapters are absent.
  std::optional<Weight> weight(const std::string& name,
                               const std::optional<th_adapters>& merging = {}) const;
  // The shape that `weight` would give, found without reading the values.
  std::optional<th::Shape> shape(const std::string& name,
                                 const std::optional<th_adapters>& merging) const;
  // The stored tensors that have gone into no weight so far.
  const std::set<std::string>& unread() const { return unread_; }

 private:
  using Reader = std::function<th::Tensor(const std::string& stored_name)>;

  void open_bare_file();
  void open_huggingface(const std::string& location, const fs::path& folder,
                        const Document& config);
  // Whether the [tokenizer] table reads one of this model's files, and so gives its ids.
  bool names_own_tokenizer_file(const Document& config) const;
  // Has the model's plugin make a parameter from what `read` gives for the tensors that are stored.
  th::Tensor convert_weight(const Reader& read, const std::string& name,
                            const std::optional<th_adapters>& merging) const;
  void with_weight_source(const Reader& read,
                          const std::function<void(const th_weight_source&)>& use) const;
  std::vector<std::string> listed(const char* key) const;
  Json hashes_of(const std::vector<fs::path>& files) const;

  std::string location_;
  Json run_;
  Catalog catalog_;
  Cache cache_;
  fs::path folder_;
  std::optional<Checkpoint> checkpoint_;
  std::unique_ptr<HuggingFaceFolder> huggingface_;
  std::optional<PeftAdapter> adapter_;
  std::unique_ptr<SavedTensors> tensors_;
  std::vector<std::string> spellings_;
  // The lists of names in a bare file's header.
  Json row_names_ = Json::object();
  mutable std::set<std::string> unread_;
};

}  // namespace trainhost
