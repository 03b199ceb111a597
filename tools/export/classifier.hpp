// Makes the export of a language model that of one of transformers' classifiers.
#pragma once

#include "host/task/model_context.hpp"
#include "tools/export/files.hpp"

namespace trainhost {

class ExportedClassifier {
 public:
  // There is one if exactly one task has a classifier, and no task generates text.
  static std::optional<ExportedClassifier> of(const ModelContext& context);

  const Task& task() const { return *task_; }
  const ClassifierHead& head() const { return head_; }

  // Changes what the model has written, and adds the task's parameters. It does nothing, and
  // returns false, if the model's family has no such classifier.
  bool convert(Json& config, NamedTensors& weights) const;
  // Has the tokenizer in `folder` pad, cut and split a text as the task does.
  void adjust_tokenizer(const fs::path& folder, Json& config) const;

 private:
  ExportedClassifier(const ModelContext& context, const Task& task, ClassifierHead head)
      : context_(&context), task_(&task), head_(std::move(head)) {}

  const ModelContext* context_;
  const Task* task_;
  ClassifierHead head_;
};

}  // namespace trainhost
