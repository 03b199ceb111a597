#include "host/train/combinations.hpp"

#include "host/support/error.hpp"
#include "host/support/hash.hpp"

namespace trainhost {
namespace {

void check_task(const Task& task, const Mesh& mesh) {
  const auto refuse_with = [&](const char* parallelism, const char* reason) {
    task.section().refuse("", fmt::format("cannot run with {}, since {}", parallelism, reason));
  };
  if (task.has_flag(TH_TASK_COUPLED) && mesh.replicas.size() > 1) {
    refuse_with("parallel.data or parallel.context", "its loss couples all of a step's examples");
  }
  if (!task.ever_trains()) return;
  if (task.uses_runner() && mesh.shares_examples()) {
    refuse_with("parallel.tensor, pipeline or context",
                "ranks that share an example could get different verdicts on it");
  }
  if (mesh.context.size() == 1) return;
  if (task.has_own_loss()) refuse_with("parallel.context", "its own loss needs whole sequences");
  if (!task.has_flag(TH_TASK_PURE)) {
    refuse_with("parallel.context", "ranks that share an example could make it differently");
  }
}

void check_graphs(const Assembly& assembly) {
  const auto refuse_since = [&](const std::string& reason) {
    assembly.experiment["train"].refuse("cuda_graphs", "cannot be used, since " + reason);
  };
  if (assembly.mesh.shares_examples() || assembly.mesh.zero >= 2) {
    refuse_since("on this mesh the ranks communicate within a pass");
  }
  const Model& model = assembly.predictor.model;
  if (model.info().is_replayable == 0) {
    refuse_since(fmt::format("the passes of the {} cannot be replayed, as with dropout",
                             model.plugin().title()));
  }
  for (const Task& task : assembly.tasks) {
    if (task.ever_trains() && task.has_own_loss()) {
      refuse_since(fmt::format("the {} has its own loss", task.plugin().title()));
    }
  }
}

void check_agree(const Group& ranks, const Json& own) {
  const Json first = ranks.from_first([&] { return own; });
  Json both = first;
  both.update(own);
  for (const auto& [key, value] : both.items()) {
    if (member(first, key) != member(own, key)) refuse("its {} differs from that of rank 0", key);
  }
}

}  // namespace

void check_combinations(const Assembly& assembly) {
  for (const Task& task : assembly.tasks) check_task(task, assembly.mesh);
  if (assembly.experiment["train"]["cuda_graphs"] == true) check_graphs(assembly);
}

void check_configs_agree(const Group& ranks, const Experiment& experiment) {
  // The rest of [run] may well differ between machines.
  Json own{{"run.seed", experiment.seed()}, {"kind of device", device_name() == "cpu"}};
  for (const Section& section : experiment.sections()) {
    if (section.key() != "run") own[section.key()] = hash_of(json_text(section.to_json()));
  }
  check_agree(ranks, own);
}

void check_data_agrees(const Assembly& assembly) {
  if (assembly.mesh.all.size() == 1) return;
  Json own{{"vocabulary", hash_of(json_text(assembly.predictor.vocabulary.spellings()))}};
  const Json inputs = assembly.inputs();
  for (const auto& [key, files] : inputs.items()) {
    for (const Json& file : files) own[key].push_back(file.at("hash"));
  }
  check_agree(assembly.mesh.all, own);
}

}  // namespace trainhost
