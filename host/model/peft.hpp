#pragma once

#include "host/checkpoint/safetensors.hpp"
#include "host/data/cache.hpp"

namespace trainhost {

// A LoRA adapter as Hugging Face's peft saves it.
class PeftAdapter {
 public:
  static constexpr const char* kConfig = "adapter_config.json";
  static constexpr const char* kWeights = "adapter_model.safetensors";
  // Our own addition: a classifier's labels, as in th_huggingface_head, for which peft has no
  // place.
  static constexpr const char* kLabels = "labels.json";
  // What each tensor's name starts with, before the name that it has in the base model.
  static constexpr std::string_view kPrefix = "base_model.model.";

  // Refuses, by name, a setting or a tensor that is not plain LoRA's.
  explicit PeftAdapter(fs::path folder);

  // The model that it is for, as model.init would name it.
  std::string base() const;
  // As th_peft's `read_config` takes it.
  const Json& config() const { return config_; }
  fs::path weight_file() const { return folder_ / kWeights; }
  // As in th_huggingface_head, for a head of so many rows. Null if it is no classifier of that
  // kind.
  Json labels(const std::string& kind, int64_t rows, const Json& of_base) const;

  // A folder with its own tokenizer and with the settings of the model in `base`, from which a
  // tokenizer takes its class and its end tokens.
  fs::path tokenizer_beside(const fs::path& base, const Cache& cache) const;

  // Adds its tensors to the base's, in place of any with the same names. `merge` adds the factors
  // of the modules in `others` to their weights.
  void lay_over(SavedTensors& base, const std::vector<std::string>& others);
  th::Tensor merge(const std::string& name,
                   const std::function<th::Tensor(const std::string&)>& read) const;

 private:
  void read_modules();

  fs::path folder_;
  Json config_;
  // The modules to merge, by the names of their weights in the base.
  std::map<std::string, std::string> merged_;
};

}  // namespace trainhost
