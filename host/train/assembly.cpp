#include "host/train/assembly.hpp"

#include "host/model/warm_start.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"

namespace trainhost {

void prepare_vocabulary(Vocabulary& vocabulary, const Experiment& experiment, const Data& data,
                        Origin origin) {
  if (origin.own != nullptr) {
    vocabulary.restore(*origin.own);
  } else if (origin.init != nullptr && experiment["tokenizer"]["from_init"] == true) {
    vocabulary.restore(*origin.init);
  } else {
    data.build(vocabulary);
  }
}

Assembly::Assembly(Experiment& experiment, Data& data, Origin origin)
    : experiment(experiment),
      data(data),
      predictor(experiment),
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
  predictor.model.declare(predictor.vocabulary.size(), predictor.languages);
  freeze();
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
    if (predictor.parameters.freeze(glob)) continue;
    model.refuse("freeze",
                 fmt::format("has '{}', which matches no parameter. See check --verbose.", glob));
  }
}

// A task's own parameters mean what its state says, as a tagger's rows do its tags.
std::vector<std::string> Assembly::tasks_with_other_state(const Checkpoint& init) const {
  std::vector<std::string> keys;
  for (const Task& task : tasks) {
    if (!task.plugin().is_as_saved_in(init)) keys.push_back(task.section().key());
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
    return frozen.try_emplace(name, *section, experiment["run"]).first->second.lend();
  } catch (const th::InputError& error) {
    section->refuse("init", fmt::format("cannot be read: {}", error.what()));
  }
}

void Assembly::load_weights(bool for_training) {
  Parameters& parameters = predictor.parameters;
  parameters.allocate();
  if (const Checkpoint* own = origin_.own) {
    own->tensors(for_training ? Checkpoint::kModel : own->weights_in_use())
        .read_into(parameters.named(parameters.values()));
  } else {
    parameters.initialize(experiment.seed());
    if (origin_.init != nullptr) {
      warm_start(predictor, *origin_.init, tasks_with_other_state(*origin_.init));
    }
  }
  if (for_training) parameters.allocate_gradients();
  predictor.bind();
  for (const Task& task : tasks) task.bind();
}

Json Assembly::inputs() const {
  Json inputs = data.inputs();
  for (const auto& [name, model] : frozen) {
    const Checkpoint& checkpoint = model.checkpoint();
    inputs[fmt::format("frozen.{}.init", name)].push_back(
        {{"path", checkpoint.folder().string()},
         {"hash", checkpoint["files"].at(checkpoint.weights_in_use())}});
  }
  return inputs;
}

}  // namespace trainhost
