#pragma once

#include <trainhost/adapters.h>

#include "host/checkpoint/safetensors.hpp"
#include "host/plugins/catalog.hpp"

namespace trainhost {

// Refuses a file that holds anything else than a JSON object.
Json object_in(const fs::path& path);

// A model as Hugging Face's transformers saves it.
class HuggingFaceFolder {
 public:
  static constexpr const char* kConfig = "config.json";
  static constexpr const char* kWeights = "model.safetensors";

  // Reads only config.json. It asks each model plugin in turn whether it knows the family.
  HuggingFaceFolder(fs::path folder, const Catalog& catalog);

  // `name` is what transformers would load it by.
  void find_weights(const std::string& name);
  // Has the tables follow the stored weights where those contradict the config.
  void check_weights(const th_weight_source& stored);

  // Has the tables give the adapters of a config as th_peft takes it. Returns the modules among
  // them that can have none here.
  std::vector<std::string> add_adapters(const Json& adapter);
  void take_tokenizer_from(const fs::path& folder) {
    tables_["tokenizer"]["file"] = folder.string();
  }

  // The tables [model] and [tokenizer] that it amounts to.
  const Json& tables() const { return tables_; }
  const std::vector<fs::path>& weight_files() const { return weight_files_; }
  // Empty if it comes without a tokenizer.
  std::vector<fs::path> tokenizer_files() const {
    return tokenizer_files_in(tables_["tokenizer"]["file"].get<std::string>());
  }
  static std::vector<fs::path> tokenizer_files_in(const fs::path& folder);

  // As in th_huggingface_head, or null if it is no classifier of this kind.
  Json classifier_labels(const std::string& kind) const;

  // A whole parameter, if it has one, made of the tensors that are stored.
  th::Tensor parameter(const std::string& name, const th_weight_source& stored) const;

 private:
  void choose_model(const Json& config, const Catalog& catalog);

  fs::path folder_;
  std::string config_;
  Json tables_;
  th_huggingface_model reader_{};
  std::optional<th_peft> peft_;
  std::vector<fs::path> weight_files_;
};

}  // namespace trainhost
