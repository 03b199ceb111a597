#pragma once

#include "host/model/forward.hpp"
#include "host/model/predictor.hpp"
#include "host/train/answers.hpp"
#include "host/train/data.hpp"
#include "host/train/runners.hpp"

namespace trainhost {

// Records put to a task.
struct Request {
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
  using FindFrozen = std::function<const th_predictor*(const std::string& name)>;

  Task(Section& section, const Experiment& experiment, Predictor& predictor,
       int64_t default_batch_size);

  const Plugin<th_task>& plugin() const { return plugin_; }
  const Section& section() const { return section_; }
  const std::string& name() const { return section_.name(); }
  const std::vector<Direction>& directions() const { return directions_; }
  const th_task_info& info() const { return info_; }
  bool has_flag(uint32_t flag) const { return (info_.flags & flag) != 0; }
  bool has_own_loss() const { return plugin_.table().loss != nullptr; }
  bool uses_runner() const { return uses_runner_; }
  bool has_default_batch() const { return has_default_batch_; }
  // Whether higher is better, by name.
  const std::map<std::string, bool>& measures() const { return measures_; }

  // "TASK/en-de" if the task has several directions, else "TASK".
  std::string label(const Direction& direction) const;
  // 0 outside its steps.
  double weight_at(int64_t step) const;
  bool ever_trains() const;
  bool always_trains() const;
  // As [task.NAME.eval] asks.
  th_decoding decoding() const;
  th_decoding sampling() const;

  // Refuses a task that does not go with the model or with its directions.
  void declare(const Data& data, Runners& runners, int32_t default_length,
               const FindFrozen& find_frozen);
  void bind() const;
  // Once it is declared.
  std::optional<ClassifierHead> classifier_head() const;
  // Refuses a user's text that the tokenizer finds ambiguous. It may spell the task's own tokens,
  // as a text with <mask> does for mlm.
  void check_input(std::string text, std::string_view place) const;

  // The parts of the data that serve a direction.
  std::vector<Data::Selection> select(const Data& data, const Direction& direction,
                                      const std::string& split) const;
  // The task's datasets that have this split, but in none of its directions.
  std::vector<std::string> unused_data(const Data& data, const std::string& split) const;
  // Lines of text as the records that `evaluate` and `prompt` take, numbered from `first`.
  Request request_for(const Direction& direction, std::span<const std::string> lines, uint64_t key,
                      size_t first) const;

  Answers prepare(const Request& request) const;
  Answers evaluate(const Request& request) const;
  Answers prompt(const Request& request) const;
  void commit(const std::vector<std::string>& changes) const;
  // The plugin's own.
  th::Tensor loss(Forward& forward) const;

 private:
  using Call = th_error* (*)(void*, const th_request*, const th_task_output*);

  Answers ask(const char* name, Call call, const Request& request, bool must_fit) const;
  void check_declaration() const;

  Section& section_;
  Predictor& predictor_;
  Plugin<th_task> plugin_;
  Parameters::Group parameters_;
  std::vector<Direction> directions_;
  th_task_info info_ = th::sized<th_task_info>();
  std::map<std::string, bool> measures_;
  // The special tokens that it has asked for.
  std::vector<std::string> own_tokens_;
  bool uses_runner_ = false;
  bool has_default_batch_;
};

}  // namespace trainhost
