// Makes the export of a model that of its LoRA adapters, as Hugging Face's peft saves them.
#pragma once

#include "tools/export/classifier.hpp"

namespace trainhost {

class ExportedAdapter {
 public:
  // `base` is what the adapter is for, as model.init would name it. By default it is the Hugging
  // Face model that the run began from, perhaps by way of other runs.
  ExportedAdapter(const Experiment& experiment, const Predictor& predictor,
                  const std::optional<std::string>& base);

  // The adapters' factors and whatever else differs from the base, under their names in
  // transformers. Refuses a model that the base and an adapter cannot make up.
  NamedTensors convert();
  // `tensors` are those of `convert`, as the classifier has changed them, if there is one.
  void write(NamedTensors tensors, const std::optional<ExportedClassifier>& classifier,
             th_dtype dtype, const fs::path& folder) const;

 private:
  [[noreturn]] void refuse_because(std::string_view reason) const;
  void check_same_options() const;
  th::Tensor value_if_changed(const Parameter& parameter) const;
  Json saved_modules(const NamedTensors& tensors) const;
  const char* task_type(const std::optional<ExportedClassifier>& classifier) const;

  const Predictor* predictor_;
  std::unique_ptr<Pretrained> base_;
  // What `convert` gave: the model's keys of adapter_config.json, and the tensors' names.
  Json config_;
  std::vector<std::string> converted_;
};

}  // namespace trainhost
