#pragma once

#include "host/data/datasets.hpp"
#include "host/generate/predictor_adapter.hpp"
#include "host/model/model_output.hpp"
#include "host/task/task_output.hpp"
#include "host/task/task_services.hpp"

namespace trainhost {

// The records of one call of a task.
struct TaskRequest {
  Direction direction;
  int64_t step = 0;
  bool training = false;
  std::vector<Record> records{};
  std::vector<uint64_t> keys{};
  th_decoding decoding = th::sized<th_decoding>();
};

// A [task] table and its plugin.
class Task {
 public:
  Task(Section& section, const Datasets& data, Predictor& predictor, int64_t default_batch_size);

  const Plugin<th_task>& plugin() const { return plugin_; }
  const Section& section() const { return section_; }
  // With the defaults that depend on the model and the plugin, once it is declared.
  const TaskConfig& config() const { return config_; }
  const std::string& name() const { return section_.name(); }
  const std::vector<Direction>& directions() const { return directions_; }
  const th_task_info& info() const { return info_; }
  bool has_flag(uint32_t flag) const { return (info_.flags & flag) != 0; }
  bool has_own_loss() const { return plugin_.table().loss != nullptr; }
  // Whether it uses a runner or a reward.
  bool scores_samples() const { return scores_samples_; }
  int32_t updates_per_step() const { return std::max(info_.updates, 1); }
  bool has_default_batch() const { return has_default_batch_; }
  // The metrics that the task reports itself, and for each whether higher is better.
  const std::map<std::string, bool>& measures() const { return measures_; }

  // "TASK/en-de" if the task has several directions, else "TASK".
  std::string label(const Direction& direction) const;
  // The weight of its loss, which is 0 outside start_step and end_step.
  double weight_at(int64_t step) const;
  bool ever_trains() const;
  bool always_trains() const;
  // The settings of [task.NAME.eval], for its hypotheses and for its samples.
  th_decoding decoding() const;
  th_decoding sampling() const;

  // Refuses a task that does not go with the model or with its directions.
  void declare(const Datasets& data, TaskServices& services, int32_t default_length,
               bool is_inference_only);
  void bind() const;
  // Before `declare`, offers it the labels of the classifier that the run starts from.
  void inherit_labels(const Pretrained& source) const;
  // These three need the task to be declared.
  std::optional<ClassifierHead> classifier_head() const;
  std::vector<th_input_part> input_template(int32_t texts) const {
    return adapter_->input_template(texts);
  }
  // The token to put before a text of this length, or -1.
  int32_t prompt_start(size_t length, uint32_t flags) const {
    return th_prompt_start(adapter_->as_abi(), length, flags);
  }
  // Refuses a user's text that the tokenizer finds ambiguous. It may spell the task's own tokens,
  // as a text with <mask> does for mlm.
  void check_input(std::string text, std::string_view place) const;

  // The parts of the data that serve a direction.
  std::vector<Datasets::Selection> select(const Datasets& data, const Direction& direction,
                                          const std::string& split) const;
  // The task's datasets that have this split, but in none of its directions.
  std::vector<std::string> unused_data(const Datasets& data, const std::string& split) const;
  // Lines of text as the records that `evaluate` and `prompt` take, numbered from `first`.
  TaskRequest request_for(const Direction& direction, std::span<const std::string> lines,
                          uint64_t key, size_t first) const;

  TaskOutput prepare(const TaskRequest& request) const;
  TaskOutput evaluate(const TaskRequest& request) const;
  TaskOutput prompt(const TaskRequest& request) const;
  void commit(const std::vector<std::string>& changes) const;
  // An empty mean for each measure that its own loss may add to.
  LossMeasures loss_measures() const;
  // The plugin's own loss, summed over the batch. The terms that it has added have no graph left.
  th::Tensor loss(ModelOutput& forward, int64_t step, LossMeasures& measures) const;

 private:
  using Call = th_error* (*)(void*, const th_request*, const th_task_output*);

  TaskOutput invoke(const char* name, Call call, const TaskRequest& request, bool must_fit) const;
  void check_declaration() const;
  template <class Type>
  void fill_default(const char* key, std::optional<Type>& setting, const Type& value);

  Section& section_;
  TaskConfig config_;
  Predictor& predictor_;
  std::unique_ptr<PredictorAdapter> adapter_;  // Before the plugin, which may use it until its end.
  Plugin<th_task> plugin_;
  Parameters::Group parameters_;
  std::vector<Direction> directions_;
  th_task_info info_ = th::sized<th_task_info>();
  std::map<std::string, bool> measures_;
  // The special tokens that it has asked for.
  std::vector<std::string> own_tokens_;
  bool scores_samples_ = false;
  bool has_default_batch_;
};

}  // namespace trainhost
