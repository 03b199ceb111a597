#include "host/train/assembly.hpp"

#include "host/support/messages.hpp"
#include "host/support/text.hpp"
#include "host/train/defaults.hpp"

namespace trainhost {
namespace {

std::vector<Parameter*> matching(Parameters& parameters, const std::string& glob,
                                 const Section& table, const char* key) {
  std::vector<Parameter*> found = parameters.matching(glob);
  if (found.empty()) {
    table.refuse(key,
                 fmt::format("has '{}', which matches no parameter. See check --verbose.", glob));
  }
  return found;
}

}  // namespace

void prepare_vocabulary(Vocabulary& vocabulary, const Experiment& experiment, const Data& data,
                        Origin origin) {
  if (origin.own != nullptr) {
    vocabulary.restore(*origin.own);
  } else if (origin.init != nullptr && experiment["tokenizer"]["from_init"] == true) {
    origin.init->restore(vocabulary);
  } else {
    data.build(vocabulary);
  }
}

Assembly::Assembly(Experiment& experiment, Data& data, Origin origin, const Mesh& mesh)
    : experiment(experiment),
      data(data),
      mesh(mesh),
      predictor(experiment, mesh),
      runners(experiment),
      origin_(origin),
      default_length_(default_length(predictor.model.info(), origin)) {
  for (Section* section : experiment.all("task")) {
    tasks.emplace_back(*section, experiment, predictor,
                       default_batch_size(*section, default_length_, origin));
  }
  if (tasks.empty()) {
    experiment.document().refuse("task", "is missing: add a table such as [task.clm]");
  }
  predictor.model.plugin().restore(origin.own);
  for (const Task& task : tasks) task.plugin().restore(origin.own);

  const bool inherits_languages = settle_languages();
  prepare_vocabulary(predictor.vocabulary, experiment, data, origin);
  inherit_lineage();
  if (origin.init != nullptr) rename_language_tokens(predictor);
  declare_tasks();
  predictor.declare([&] {
    if (origin.own != nullptr) {
      unfreeze_as_stored(*origin.own);
    } else if (origin.init != nullptr) {
      if (inherits_languages) check_language_is_clear(predictor);
      warm_start_
          .emplace(predictor, *origin.init, tasks_with_other_state(origin.init->checkpoint()),
                   classifier_heads())
          .unfreeze_what_is_new();
    }
    freeze();
    if (!origin.keeps_fp32) set_dtypes();
  });
}

void Assembly::inherit_lineage() {
  if (origin_.own != nullptr) {
    predictor.inherit(Lineage::of(*origin_.own));
  } else {
    predictor.inherit(origin_.init != nullptr ? origin_.init->lineage() : Lineage());
  }
  // The tasks teach the tokenizer's end token, which a generation config need not list.
  const bool is_as_published =
      origin_.is_only_used && origin_.init != nullptr && origin_.init->checkpoint() == nullptr;
  if (!is_as_published) predictor.generation.add_end_token(predictor.vocabulary.end_token());
}

void Assembly::declare_tasks() {
  for (auto task = tasks.begin(); task != tasks.end();) {
    bool lacks_frozen = false;
    try {
      task->declare(data, runners, default_length_, [&](const std::string& name) {
        lacks_frozen = true;
        const th_predictor* found = find_frozen(name);
        lacks_frozen = false;
        return found;
      });
      ++task;
    } catch (const th::InputError& error) {
      if (!lacks_frozen || !origin_.is_only_used) throw;
      warn("leaving out the {}", error.what());
      task = tasks.erase(task);
    }
  }
}

std::vector<ClassifierHead> Assembly::classifier_heads() const {
  std::vector<ClassifierHead> heads;
  for (const Task& task : tasks) {
    if (auto head = task.classifier_head()) heads.push_back(*std::move(head));
  }
  return heads;
}

Json Assembly::warm_start_state() const {
  Json state{{"default_length", default_length_}, {"unfrozen", Json::object()}};
  for (const Parameter& each : predictor.parameters.all()) {
    if (!each.is_unfrozen) continue;
    Json& rows = state["unfrozen"][each.declared.name] = Json::array();
    for (const Range run : each.trained_rows) rows.push_back({run.begin, run.end});
  }
  return state;
}

void Assembly::unfreeze_as_stored(const Checkpoint& own) {
  for (const auto& [name, stored] : member(own.find("warm_start"), "unfrozen").items()) {
    Parameter* parameter = predictor.parameters.find(name);
    std::vector<Range> rows;
    for (const Json& run : stored) rows.push_back({run.at(0), run.at(1)});
    if (parameter != nullptr) parameter->unfreeze(std::move(rows));
  }
}

void Assembly::freeze() {
  const Section& model = experiment["model"];
  for (const std::string& glob : model.get<std::vector<std::string>>("freeze")) {
    for (Parameter* each : matching(predictor.parameters, glob, model, "freeze")) {
      each->is_trainable = false;
    }
  }
}

// Buffers and the tasks' parameters stay in fp32.
void Assembly::set_dtypes() {
  const std::map<std::string, th_dtype> dtypes{
      {"fp32", TH_F32}, {"bf16", TH_BF16}, {"fp16", TH_F16}};
  const auto set = [](const std::vector<Parameter*>& parameters, th_dtype dtype) {
    for (Parameter* each : parameters) {
      if (!each->belongs_to_task && each->declared.role != TH_ROLE_BUFFER) each->dtype = dtype;
    }
  };
  const Section& train = experiment["train"];
  set(predictor.parameters.matching("*"), dtypes.at(train["precision"]));
  std::vector<std::string> globs;
  for (const auto& [glob, name] : train["precision_rules"].items()) {
    if (!name.is_string() || !dtypes.contains(name)) {
      train.refuse("precision_rules",
                   fmt::format("gives '{}' {}, not fp32, bf16 or fp16", glob, name.dump()));
    }
    globs.push_back(glob);
  }
  std::ranges::stable_sort(globs, {}, &std::string::size);
  for (const std::string& glob : globs) {
    set(matching(predictor.parameters, glob, train, "precision_rules"),
        dtypes.at(train["precision_rules"][glob]));
  }
}

// A task's own parameters mean what its state says, as a tagger's rows do its tags.
std::vector<std::string> Assembly::tasks_with_other_state(const Checkpoint* init) const {
  std::vector<std::string> keys;
  for (const Task& task : tasks) {
    if (init != nullptr && !task.plugin().is_as_saved_in(*init))
      keys.push_back(task.section().key());
  }
  return keys;
}

bool Assembly::settle_languages() {
  std::set<std::string> named;
  for (const Task& task : tasks) {
    for (const Direction& direction : task.directions()) {
      named.insert({direction.from, direction.to});
    }
  }
  named.erase("");
  predictor.languages.assign(named.begin(), named.end());
  if (origin_.own == nullptr) {
    // Without its languages, the model would lose their embeddings.
    const bool inherits = named.empty() && origin_.init != nullptr;
    if (inherits) predictor.languages = origin_.init->languages();
    return inherits;
  }
  predictor.languages = (*origin_.own)["languages"];
  for (const std::string& language : named) {
    if (predictor.find_language(language) < 0) {
      refuse("the model does not know the language '{}'. {}", language,
             suggestion(language, predictor.languages));
    }
  }
  return false;
}

const th_predictor* Assembly::find_frozen(const std::string& name) {
  const Section* section = experiment.find("frozen." + name);
  if (section == nullptr) refuse("there is no table [frozen.{}]", name);
  try {
    return frozen.try_emplace(name, *section, experiment).first->second.lend();
  } catch (const th::InputError& error) {
    section->refuse("init", fmt::format("cannot be read: {}", error.what()));
  }
}

void Assembly::load_weights(bool for_training) {
  fill_masters(for_training);
  predictor.bind();
  for (const Task& task : tasks) task.bind();
}

void Assembly::fill_masters(bool for_training) {
  Parameters& parameters = predictor.parameters;
  parameters.allocate();
  if (const Checkpoint* own = origin_.own) {
    own->tensors(for_training ? Checkpoint::kModel : own->weights_in_use())
        .read_into(parameters.shards());
  } else if (warm_start_) {
    warm_start_->load(experiment.seed());
  } else {
    parameters.initialize(experiment.seed());
  }
}

Json Assembly::inputs() const {
  Json inputs = data.inputs();
  const auto add = [&](const std::string& key, const Pretrained& model) {
    inputs[key].push_back({{"path", model.folder().string()}, {"hash", model.hash()}});
  };
  if (origin_.init != nullptr) add("model.init", *origin_.init);
  for (const auto& [name, model] : frozen) add(fmt::format("frozen.{}.init", name), model.source());
  return inputs;
}

}  // namespace trainhost
