#include "host/train/task.hpp"

#include <trainhost/random.h>

#include <boost/algorithm/string/replace.hpp>

#include "host/config/schema.hpp"
#include "host/support/error.hpp"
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
  const Task::FindFrozen& frozen;
  Runners& runners;
  std::vector<std::string>& tokens;
  bool uses_runner = false;

  void add_token(th_string name, int32_t* id) {
    *id = vocabulary.add(tokens.emplace_back(th::view(name)));
  }
  void add_measure(const char* name, int32_t higher_is_better) {
    measures[name] = higher_is_better != 0;
  }
  void find_frozen(th_string name, const th_predictor** found) const {
    *found = frozen(std::string(th::view(name)));
  }
  void find_runner(th_string language, const th_judge** found) {
    uses_runner = true;
    *found = runners.find(std::string(th::view(language)));
  }
};

}  // namespace

Task::Task(Section& section, const Experiment& experiment, Predictor& predictor,
           int64_t default_batch_size)
    : section_(section),
      predictor_(predictor),
      plugin_(section),
      parameters_(predictor.parameters, section.key() + "."),
      directions_(directions_of(section, experiment)),
      has_default_batch_(!section.has("batch_size") && !section.has("batch_tokens")) {
  plugin_.require({{"declare", plugin_.table().declare != nullptr},
                   {"prepare", plugin_.table().prepare != nullptr}});
  if (has_default_batch_) section.fill("batch_size", default_batch_size);
  section.fill("group_by_length", section.has("batch_tokens"));
  if (section.find<int64_t>("end_step").value_or(INT64_MAX) < section.get<int64_t>("start_step")) {
    section.refuse("end_step", "comes before start_step");
  }
}

std::string Task::label(const Direction& direction) const {
  return directions_.size() == 1 ? name() : fmt::format("{}/{}", name(), direction.label());
}

double Task::weight_at(int64_t step) const {
  const bool is_active =
      step >= section_["start_step"] && step <= section_.find<int64_t>("end_step").value_or(step);
  return is_active ? knots_at(section_["weight"], step) : 0;
}

bool Task::ever_trains() const {
  const Json& weight = section_["weight"];
  return weight.is_array()
             ? std::ranges::any_of(weight, [](const Json& knot) { return knot[1] > 0; })
             : weight > 0;
}

bool Task::always_trains() const {
  const Json& weight = section_["weight"];
  const auto is_pause = [](const Json& knot) { return knot[0] > 0 && knot[1] == 0; };
  return weight_at(1) > 0 && !section_.has("end_step") &&
         !(weight.is_array() && std::ranges::any_of(weight, is_pause));
}

th_decoding Task::decoding() const {
  return {.struct_size = sizeof(th_decoding),
          .beam = section_["eval.beam"],
          .length_penalty = section_["eval.length_penalty"],
          .hypotheses = section_["eval.beam"]};
}

th_decoding Task::sampling() const {
  return {.struct_size = sizeof(th_decoding),
          .temperature = section_["eval.temperature"],
          .hypotheses = section_["eval.samples"]};
}

void Task::declare(const Data& data, Runners& runners, int32_t default_length,
                   const FindFrozen& find_frozen) {
  Declarations declarations{predictor_.vocabulary, measures_, find_frozen, runners, own_tokens_};
  std::vector<th_direction> directions(directions_.size());
  std::ranges::transform(directions_, directions.begin(), &Direction::abi);
  RecordSource training_data([&](const auto& visit) {
    for (const Direction& direction : directions_) {
      Data::read(select(data, direction, "train"), visit);
    }
  });
  training_data.lend_to([&](const th_record_source& source) {
    const th_task_setup setup{
        .struct_size = sizeof(th_task_setup),
        .context = &declarations,
        .predictor = predictor_.lend(),
        .directions = directions.data(),
        .direction_count = directions.size(),
        .training_data = source,
        .parameters = parameters_.sink(),
        .add_token = th::callback<&Declarations::add_token>,
        .add_measure = th::callback<&Declarations::add_measure>,
        .find_frozen = th::callback<&Declarations::find_frozen>,
        .find_runner = th::callback<&Declarations::find_runner>,
        .default_length = default_length,
    };
    plugin_.call("declare", plugin_.table().declare, &setup, &info_);
  });
  uses_runner_ = declarations.uses_runner;
  check_declaration();
  section_.fill("eval.beam", predictor_.generation.num_beams);
  section_.fill("eval.length_penalty", predictor_.generation.length_penalty);
  section_.fill("eval.metrics",
                split(info_.default_metrics == nullptr ? "" : info_.default_metrics, ' '));
}

void Task::check_declaration() const {
  const uint32_t abilities = predictor_.model.info().abilities;
  if ((info_.needs & ~abilities) != 0) {
    section_.refuse("",
                    fmt::format("needs {}, but the {} is {}", describe_abilities(info_.needs),
                                predictor_.model.plugin().title(), describe_abilities(abilities)));
  }
  const bool takes_pairs = has_flag(TH_TASK_PAIRS | TH_TASK_SOURCES_ONLY);
  const bool has_pairs = !directions_[0].to.empty();
  if (has_pairs && !takes_pairs) {
    section_.refuse("", "works in one language at a time: set langs, not from and to");
  }
  if (takes_pairs && !has_pairs && !section_.has("langs")) {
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

std::vector<Data::Selection> Task::select(const Data& data, const Direction& direction,
                                          const std::string& split) const {
  return data.select(section_,
                     has_flag(TH_TASK_SOURCES_ONLY) ? Direction{direction.from} : direction, split);
}

std::vector<std::string> Task::unused_data(const Data& data, const std::string& split) const {
  std::vector<std::string> unused = data_names(section_);
  std::erase_if(unused,
                [&](const std::string& name) { return data.dataset(name).parts(split).empty(); });
  for (const Direction& direction : directions_) {
    for (const Data::Selection& selection : select(data, direction, split)) {
      std::erase(unused, selection.dataset->section().name());
    }
  }
  return unused;
}

std::optional<ClassifierHead> Task::classifier_head() const {
  const auto table = plugin_.extension<th_huggingface_head>(TH_HUGGINGFACE_HEAD);
  if (!table) return std::nullopt;
  const auto labels = th::collect<std::string>(
      [&](const th_sink* sink) { plugin_.call("labels", table->labels, sink); });
  return ClassifierHead{section_.key() + ".head.", table->class_suffix, split(labels, '\n')};
}

void Task::check_input(std::string text, std::string_view place) const {
  for (const std::string& token : own_tokens_) boost::replace_all(text, token, " ");
  try {
    predictor_.vocabulary.check(text);
  } catch (const th::InputError& error) {
    refuse("{}: {}", place, error.what());
  }
}

Request Task::request_for(const Direction& direction, std::span<const std::string> lines,
                          uint64_t key, size_t first) const {
  const std::string role =
      direction.to.empty() || has_flag(TH_TASK_SOURCES_ONLY) ? TH_COLUMN_TEXT : TH_COLUMN_SOURCE;
  Request request{.direction = direction, .decoding = decoding()};
  for (const std::string& line : lines) {
    request.records.push_back(
        {Column::copy_of(th::column(role.c_str(), predictor_.vocabulary.encode(line))),
         Column::copy_of(th::column((role + ".raw").c_str(), line))});
    request.keys.push_back(th_random(key, first++));
  }
  return request;
}

Answers Task::ask(const char* name, Call call, const Request& request, bool must_fit) const {
  ExampleRules rules = predictor_.example_rules();
  rules.default_language = std::max(predictor_.find_language(request.direction.from), 0);
  rules.labels_are_tokens = !has_own_loss();
  rules.must_fit = must_fit;
  AnswerSink sink(rules, request.keys, measures_);
  const RecordViews records(request.records);
  const th_request lent{sizeof(th_request),      request.step,     request.training ? 1 : 0,
                        request.direction.abi(), records.data(),   request.keys.data(),
                        request.records.size(),  &request.decoding};
  plugin_.call(name, call, &lent, sink.abi());
  return sink.take();
}

Answers Task::prepare(const Request& request) const {
  return ask("prepare", plugin_.table().prepare, request, true);
}

Answers Task::evaluate(const Request& request) const {
  Answers answers = ask("evaluate", plugin_.table().evaluate, request, true);
  if (answers.results.size() != request.records.size()) {
    plugin_.blame("evaluate", "it must give one result for each record");
  }
  return answers;
}

Answers Task::prompt(const Request& request) const {
  Answers answers = ask("prompt", plugin_.table().prompt, request, false);
  if (answers.examples.size() != request.records.size()) {
    plugin_.blame("prompt", "it must give one example for each record");
  }
  return answers;
}

void Task::commit(const std::vector<std::string>& changes) const {
  std::vector<th_string> lent(changes.size());
  std::ranges::transform(changes, lent.begin(), th::borrow);
  plugin_.call_if_present("commit", plugin_.table().commit, lent.data(), lent.size());
}

th::Tensor Task::loss(Forward& forward) const {
  const th::Tensor loss = plugin_.tensor_from("loss", plugin_.table().loss, forward.lend());
  if (!loss || loss.size() != 1) {
    plugin_.blame("loss", "it must give one number: the sum over the batch");
  }
  return loss.call("sum");
}

}  // namespace trainhost
