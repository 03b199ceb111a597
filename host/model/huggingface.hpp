#pragma once

#include <trainhost/huggingface.h>

#include "host/checkpoint/safetensors.hpp"
#include "host/plugins/catalog.hpp"

namespace trainhost {

// A model as Hugging Face's transformers saves it.
class HuggingFaceFolder {
 public:
  static constexpr const char* kConfig = "config.json";
  static constexpr const char* kWeights = "model.safetensors";

  // It asks each model plugin in turn whether it knows the family. `name` is what transformers
  // would load it by.
  HuggingFaceFolder(fs::path folder, const std::string& name, const Catalog& catalog);

  // The tables [model] and [tokenizer] that it amounts to.
  const Json& tables() const { return tables_; }
  const std::vector<fs::path>& weight_files() const { return weight_files_; }
  // Empty if it comes without a tokenizer.
  std::vector<fs::path> tokenizer_files() const;

  // A whole parameter, if it has one, made of the tensors that `read` gives by name.
  th::Tensor parameter(const std::string& name, std::function<th::Tensor(const char*)> read) const;

 private:
  void choose_model(const Json& config, const Catalog& catalog);
  void find_weights(const Json& config, const std::string& name);

  fs::path folder_;
  std::string config_;
  Json tables_;
  th_huggingface_model reader_{};
  std::vector<fs::path> weight_files_;
};

}  // namespace trainhost
