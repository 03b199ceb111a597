#include "host/task/task.hpp"

#include <trainhost/classifier.h>
#include <trainhost/random.h>

#include <boost/algorithm/string/replace.hpp>

#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/signals.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

std::string describe_abilities(uint32_t abilities) {
  std::vector<const char*> names;
  if ((abilities & TH_MODEL_CAUSAL) != 0) names.push_back("a causal decoder");
  if ((abilities & TH_MODEL_BIDIRECTIONAL) != 0) names.push_back("a bidirectional encoder");
  if ((abilities & TH_MODEL_ENCODER_DECODER) != 0) names.push_back("an encoder-decoder");
  return fmt::to_string(fmt::join(names, " and "));
}

// The callbacks of th_task_setup.
struct Declarations {
  Vocabulary& vocabulary;
  std::map<std::string, bool>& measures;
  TaskServices& services;
  std::vector<std::string>& tokens;
  bool scores_samples = false;

  void add_token(th_string name, int32_t* id) {
    *id = vocabulary.add(tokens.emplace_back(th::view(name)));
  }
  void add_measure(const char* name, int32_t higher_is_better) {
    measures[name] = higher_is_better != 0;
  }
  void find_frozen(th_string name, const th_predictor** found) const {
    *found = services.find_frozen(std::string(th::view(name)));
  }
  void find_reference(th_string name, const th_predictor** found) const {
    *found = services.find_reference(std::string(th::view(name)));
  }
  void find_runner(th_string language, const th_judge** found) {
    scores_samples = true;
    *found = services.find_runner(std::string(th::view(language)));
  }
  void find_reward(th_string name, th_string language, const th_scorer** found) {
    scores_samples = true;
    *found = services.find_reward(std::string(th::view(name)), std::string(th::view(language)));
  }
};

}  // namespace

template <class Type>
void Task::fill_default(const char* key, std::optional<Type>& setting, const Type& value) {
  if (!setting) setting = value;
  section_.record_default(key, value);
}

Task::Task(Section& section, const Datasets& data, Predictor& predictor, int64_t default_batch_size)
    : section_(section),
      config_(section.as<TaskConfig>()),
      predictor_(predictor),
      plugin_(section),
      parameters_(predictor.parameters(), section.key() + "."),
      directions_(data.directions(config_)),
      has_default_batch_(!config_.batch_size && !config_.batch_tokens) {
  plugin_.require({{"declare", plugin_.table().declare != nullptr},
                   {"prepare", plugin_.table().prepare != nullptr}});
  if (has_default_batch_) fill_default("batch_size", config_.batch_size, default_batch_size);
  fill_default("group_by_length", config_.group_by_length, config_.batch_tokens.has_value());
  if (config_.end_step.value_or(INT64_MAX) < config_.start_step) {
    section.refuse("end_step", "comes before start_step");
  }
}

std::string Task::label(const Direction& direction) const {
  return directions_.size() == 1 ? name() : fmt::format("{}/{}", name(), direction.label());
}

double Task::weight_at(int64_t step) const {
  const bool is_active = step >= config_.start_step && step <= config_.end_step.value_or(step);
  return is_active ? config_.weight.at(step) : 0;
}

bool Task::ever_trains() const { return config_.weight.is_ever_positive(); }

bool Task::always_trains() const {
  return weight_at(1) > 0 && !config_.end_step && !config_.weight.returns_to_zero();
}

th_decoding Task::decoding() const {
  return {.struct_size = sizeof(th_decoding),
          .beam = config_.eval_beam.value_or(1),
          .length_penalty = config_.eval_length_penalty.value_or(1),
          .hypotheses = config_.eval_beam.value_or(1)};
}

th_decoding Task::sampling() const {
  return {.struct_size = sizeof(th_decoding),
          .temperature = config_.eval_temperature,
          .hypotheses = config_.eval_samples};
}

void Task::declare(const Datasets& data, TaskServices& services, int32_t default_length,
                   bool is_inference_only) {
  adapter_ = std::make_unique<PredictorAdapter>(predictor_);
  Declarations declarations{predictor_.vocabulary(), measures_, services, own_tokens_};
  const std::vector<const char*> rewards = services.reward_names();
  std::vector<th_direction> directions(directions_.size());
  std::ranges::transform(directions_, directions.begin(), &Direction::abi);
  RecordSource training_data([&](const auto& visit) {
    for (const Direction& direction : directions_) {
      Datasets::read(select(data, direction, "train"), visit);
    }
  });
  training_data.pass_to([&](const th_record_source& source) {
    const th_task_setup setup{
        .struct_size = sizeof(th_task_setup),
        .context = &declarations,
        .predictor = adapter_->as_abi(),
        .directions = directions.data(),
        .direction_count = directions.size(),
        .training_data = source,
        .parameters = parameters_.sink(),
        .add_token = th::callback<&Declarations::add_token>,
        .add_measure = th::callback<&Declarations::add_measure>,
        .find_frozen = th::callback<&Declarations::find_frozen>,
        .find_runner = th::callback<&Declarations::find_runner>,
        .default_length = default_length,
        .is_inference_only = is_inference_only ? 1 : 0,
        .find_reference = th::callback<&Declarations::find_reference>,
        .find_reward = th::callback<&Declarations::find_reward>,
        .rewards = rewards.data(),
        .reward_count = rewards.size(),
    };
    plugin_.call("declare", plugin_.table().declare, &setup, &info_);
  });
  scores_samples_ = declarations.scores_samples;
  check_declaration();
  fill_default("eval.beam", config_.eval_beam, predictor_.generation().num_beams);
  fill_default("eval.length_penalty", config_.eval_length_penalty,
               predictor_.generation().length_penalty);
  fill_default("eval.metrics", config_.eval_metrics,
               split(info_.default_metrics == nullptr ? "" : info_.default_metrics, ' '));
}

void Task::check_declaration() const {
  const uint32_t abilities = predictor_.model().info().abilities;
  if ((info_.needs & ~abilities) != 0) {
    section_.refuse(
        "", fmt::format("needs {}, but the {} is {}", describe_abilities(info_.needs),
                        predictor_.model().plugin().title(), describe_abilities(abilities)));
  }
  const bool takes_pairs = has_flag(TH_TASK_PAIRS | TH_TASK_SOURCES_ONLY);
  const bool has_pairs = !directions_[0].to.empty();
  if (has_pairs && !takes_pairs) {
    section_.refuse("", "works in one language at a time: set langs, not from and to");
  }
  if (takes_pairs && !has_pairs && !config_.langs) {
    section_.refuse("", "needs from and to, or pairs");
  }
  if (info_.window != 0 && (info_.window_overlap < 0 || info_.window_overlap >= info_.window)) {
    plugin_.blame("declare", "its windows must be longer than their overlap");
  }
}

void Task::bind() const {
  const std::vector<th_tensor*> handles = parameters_.handles();
  plugin_.call_if_present("bind", plugin_.table().bind, handles.data(), handles.size());
}

std::vector<Datasets::Selection> Task::select(const Datasets& data, const Direction& direction,
                                              const std::string& split) const {
  return data.select(config_,
                     has_flag(TH_TASK_SOURCES_ONLY) ? Direction{direction.from} : direction, split);
}

std::vector<std::string> Task::unused_data(const Datasets& data, const std::string& split) const {
  std::vector<std::string> unused;
  for (const auto& [name, weight] : config_.data) {
    if (!data.dataset(name).parts(split).empty()) unused.push_back(name);
  }
  for (const Direction& direction : directions_) {
    for (const Datasets::Selection& selection : select(data, direction, split)) {
      std::erase(unused, selection.dataset->section().name());
    }
  }
  return unused;
}

void Task::inherit_labels(const Pretrained& source) const {
  const auto table = plugin_.extension<th_huggingface_head>(TH_HUGGINGFACE_HEAD);
  if (!table) return;
  const ClassifierHead stored = source.classifier(table->kind, section_.key());
  if (stored.labels.is_null()) return;
  plugin_.call_if_present("inherit_labels", table->inherit_labels,
                          th::borrow(json_text(stored.labels)));
}

std::optional<ClassifierHead> Task::classifier_head() const {
  const auto table = plugin_.extension<th_huggingface_head>(TH_HUGGINGFACE_HEAD);
  if (!table) return std::nullopt;
  const Json labels = parse_object<Json>(th::collect<std::string>(
      [&](const th_sink* sink) { plugin_.call("labels", table->labels, sink); }));
  if (!member(labels, "id2label").is_object()) plugin_.blame("labels", "it must give id2label");
  return ClassifierHead{table->kind, section_.key(), labels};
}

void Task::check_input(std::string text, std::string_view place) const {
  for (const std::string& token : own_tokens_) boost::replace_all(text, token, " ");
  try {
    predictor_.vocabulary().check(text);
  } catch (const th::InputError& error) {
    refuse("{}: {}", place, error.what());
  }
}

TaskRequest Task::request_for(const Direction& direction, std::span<const std::string> lines,
                              uint64_t key, size_t first) const {
  const std::string role =
      direction.to.empty() || has_flag(TH_TASK_SOURCES_ONLY) ? TH_COLUMN_TEXT : TH_COLUMN_SOURCE;
  TaskRequest request{.direction = direction, .decoding = decoding()};
  for (const std::string& line : lines) {
    request.records.push_back(
        {Column::copy_of(th::column(role.c_str(), predictor_.vocabulary().encode(line))),
         Column::copy_of(th::column((role + ".raw").c_str(), line))});
    request.keys.push_back(th_random(key, first++));
  }
  return request;
}

TaskOutput Task::invoke(const char* name, Call call, const TaskRequest& request,
                        bool must_fit) const {
  ExampleRules rules = predictor_.example_rules();
  rules.default_language = std::max(predictor_.find_language(request.direction.from), 0);
  rules.labels_are_tokens = !has_own_loss();
  rules.must_fit = must_fit;
  TaskOutputSink sink(rules, request.keys, measures_);
  const RecordViews records(request.records);
  const th_request abi{sizeof(th_request),      request.step,     request.training ? 1 : 0,
                       request.direction.abi(), records.data(),   request.keys.data(),
                       request.records.size(),  &request.decoding};
  const CurrentStep current(request.step);
  const RolloutRecorder recorder(sink.rollouts());
  plugin_.call(name, call, &abi, sink.abi());
  return sink.take();
}

TaskOutput Task::prepare(const TaskRequest& request) const {
  return invoke("prepare", plugin_.table().prepare, request, true);
}

TaskOutput Task::evaluate(const TaskRequest& request) const {
  TaskOutput output = invoke("evaluate", plugin_.table().evaluate, request, true);
  if (output.results.size() != request.records.size()) {
    plugin_.blame("evaluate", "it must give one result for each record");
  }
  return output;
}

TaskOutput Task::prompt(const TaskRequest& request) const {
  TaskOutput output = invoke("prompt", plugin_.table().prompt, request, false);
  if (output.examples.size() != request.records.size()) {
    plugin_.blame("prompt", "it must give one example for each record");
  }
  return output;
}

void Task::commit(const std::vector<std::string>& changes) const {
  std::vector<th_string> abi(changes.size());
  std::ranges::transform(changes, abi.begin(), th::borrow);
  plugin_.call_if_present("commit", plugin_.table().commit, abi.data(), abi.size());
}

LossMeasures Task::loss_measures() const {
  LossMeasures means;
  if (!has_own_loss()) return means;
  for (const auto& [name, higher_is_better] : measures_) means.try_emplace(name);
  return means;
}

th::Tensor Task::loss(ModelOutput& forward, int64_t step, LossMeasures& measures) const {
  const CurrentStep current(step);
  // A frozen model in the loss would notice a signal on one rank, while others wait for the head.
  const Uninterruptible uninterruptible;
  const th::Tensor loss =
      plugin_.tensor_from("loss", plugin_.table().loss, forward.as_abi(&measures));
  if (!loss || loss.size() != 1) {
    plugin_.blame("loss", "it must give one number: the sum over the batch");
  }
  const th::Tensor& added = forward.added_loss();
  return added ? loss.call("sum").call("add.Tensor", added) : loss.call("sum");
}

}  // namespace trainhost
