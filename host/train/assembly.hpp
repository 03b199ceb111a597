#pragma once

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

  // As Data::inputs, with the frozen models.
  Json inputs() const;

  Experiment& experiment;
  Data& data;
  const Mesh& mesh;
  Predictor predictor;
  std::map<std::string, FrozenModel> frozen;
  Runners runners;
  std::list<Task> tasks;

 private:
  void settle_languages();
  void declare_tasks();
  void freeze();
  void set_dtypes();
  std::vector<std::string> tasks_with_other_state(const Checkpoint* init) const;
  const th_predictor* find_frozen(const std::string& name);

  Origin origin_;
};

}  // namespace trainhost
