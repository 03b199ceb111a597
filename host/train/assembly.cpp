#include "host/train/assembly.hpp"

#include "host/model/warm_start.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"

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
      origin_(origin) {
  for (Section* section : experiment.all("task")) {
    tasks.emplace_back(*section, experiment, predictor);
  }
  if (tasks.empty()) {
    experiment.document().refuse("task", "is missing: add a table such as [task.clm]");
  }
  predictor.model.plugin().restore(origin.own);
  for (const Task& task : tasks) task.plugin().restore(origin.own);

  settle_languages();
  prepare_vocabulary(predictor.vocabulary, experiment, data, origin);
  if (origin.init != nullptr) rename_language_tokens(predictor);
  declare_tasks();
  predictor.declare([&] {
    freeze();
    if (!origin.keeps_fp32) set_dtypes();
  });
}

void Assembly::declare_tasks() {
  for (auto task = tasks.begin(); task != tasks.end();) {
    bool lacks_frozen = false;
    try {
      task->declare(data, runners, [&](const std::string& name) {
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

void Assembly::settle_languages() {
  std::set<std::string> named;
  for (const Task& task : tasks) {
    for (const Direction& direction : task.directions()) {
      named.insert({direction.from, direction.to});
    }
  }
  named.erase("");
  predictor.languages.assign(named.begin(), named.end());
  if (origin_.own == nullptr) return;
  predictor.languages = (*origin_.own)["languages"];
  for (const std::string& language : named) {
    if (predictor.find_language(language) < 0) {
      refuse("the model does not know the language '{}'. {}", language,
             suggestion(language, predictor.languages));
    }
  }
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
  } else if (const Pretrained* init = origin_.init) {
    warm_start(predictor, *init, experiment.seed(), tasks_with_other_state(init->checkpoint()));
  } else {
    parameters.initialize(experiment.seed());
  }
}

Json Assembly::inputs() const {
  Json inputs = data.inputs();
  for (const auto& [name, model] : frozen) {
    inputs[fmt::format("frozen.{}.init", name)].push_back(
        {{"path", model.source().folder().string()}, {"hash", model.source().hash()}});
  }
  return inputs;
}

}  // namespace trainhost
