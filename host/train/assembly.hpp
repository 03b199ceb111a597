#pragma once

#include "host/model/warm_start.hpp"
#include "host/train/runners.hpp"
#include "host/train/task.hpp"

namespace trainhost {

// Where a model's state comes from. With neither, it is new.
struct Origin {
  // One of this run's own checkpoints: everything is as it was then.
  const Checkpoint* own = nullptr;
  // What model.init names.
  const Pretrained* init = nullptr;
  // The model will neither be trained nor scored, so a task whose frozen model is gone is left out.
  bool is_only_used = false;
  // Whatever precision the run computes in.
  bool keeps_fp32 = false;
};

// Makes the vocabulary ready, from a checkpoint if that has it.
void prepare_vocabulary(Vocabulary& vocabulary, const Experiment& experiment, const Data& data,
                        Origin origin);

// An experiment's model and tasks, started in the order in which they depend on each other: the
// tokenizer, the tasks' declarations, which fix the vocabulary, and then the model's.
class Assembly {
 public:
  // The parameters are declared, but take no memory yet.
  Assembly(Experiment& experiment, Data& data, Origin origin, const Mesh& mesh = Mesh::alone());

  // Allocates, fills and binds them. For training, the raw weights are read, not their average.
  void load_weights(bool for_training);
  // The part of that which needs no other rank.
  void fill_masters(bool for_training);

  std::vector<ClassifierHead> classifier_heads() const;

  // As Data::inputs, with the frozen models.
  Json inputs() const;
  // What a warm start chose that the config does not hold. A checkpoint keeps it as "warm_start".
  Json warm_start_state() const;

  Experiment& experiment;
  Data& data;
  const Mesh& mesh;
  Predictor predictor;
  std::map<std::string, FrozenModel> frozen;
  Runners runners;
  std::list<Task> tasks;

 private:
  // Returns whether they are model.init's, since no task names one.
  bool settle_languages();
  void inherit_lineage();
  void declare_tasks();
  void unfreeze_as_stored(const Checkpoint& own);
  void freeze();
  void set_dtypes();
  std::vector<std::string> tasks_with_other_state(const Checkpoint* init) const;
  const th_predictor* find_frozen(const std::string& name);

  Origin origin_;
  int32_t default_length_;
  std::optional<WarmStart> warm_start_;
};

}  // namespace trainhost
