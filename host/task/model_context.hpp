#pragma once

#include "host/checkpoint/checkpointer.hpp"
#include "host/model/warm_start.hpp"
#include "host/task/task.hpp"

namespace trainhost {

// Where a model's weights and vocabulary come from. With neither pointer set, the model is new.
struct ModelSource {
  // One of this run's own checkpoints: everything is as it was then.
  const Checkpoint* checkpoint = nullptr;
  // What model.init names.
  const Pretrained* init = nullptr;
  // The model will neither be trained nor scored, so a task whose frozen model is gone is left out.
  bool is_inference_only = false;
  // Every weight is bound as TH_F32, whatever its values and train.precision.
  bool keeps_fp32 = false;
};

// Restores the vocabulary from `source` if that has it, and else builds it from the data. It also
// gets its chat template.
void prepare_vocabulary(Vocabulary& vocabulary, const Experiment& experiment, const Datasets& data,
                        ModelSource source);

// An experiment's model and tasks, started in the order in which they depend on each other: the
// tokenizer, the tasks' declarations, which fix the vocabulary, and then the model's.
class ModelContext {
 public:
  // The parameters are declared, but take no memory yet.
  ModelContext(Experiment& experiment, const Datasets& data, ModelSource source,
               const Mesh& mesh = Mesh::alone());

  // Allocates, fills and binds the weights. For training, the raw weights are read, not their
  // average.
  void load_weights(bool for_training);
  // The part of `load_weights` that needs no other rank.
  void fill_masters(bool for_training);

  // All ranks call it. Writes what the constructor and `load_weights` read from a checkpoint, and
  // returns the entries for its manifest.
  Json save(CheckpointDraft& draft) const;

  Predictor& predictor() { return predictor_; }
  const Predictor& predictor() const { return predictor_; }
  const Mesh& mesh() const { return predictor_.mesh(); }
  const std::list<Task>& tasks() const { return tasks_; }
  Runners& runners() { return services_.runners(); }
  std::vector<ClassifierHead> classifier_heads() const;
  // As Datasets::inputs, with model.init and the frozen models.
  Json inputs() const;

 private:
  // Returns whether the languages are model.init's, since no task names one.
  bool resolve_languages();
  void inherit_lineage();
  void declare_tasks();
  Json warm_start_state() const;
  void unfreeze_as_stored(const Checkpoint& checkpoint);
  std::vector<std::string> tasks_with_other_state(const Checkpoint* init) const;

  const Experiment& experiment_;
  const Datasets& data_;
  ModelSource source_;
  Predictor predictor_;
  TaskServices services_;
  std::list<Task> tasks_;
  int32_t default_length_;
  std::optional<WarmStart> warm_start_;
};

}  // namespace trainhost
