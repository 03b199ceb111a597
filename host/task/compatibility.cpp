#include "host/task/compatibility.hpp"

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
  if (task.scores_samples() && task.has_flag(TH_TASK_PURE) && mesh.shares_examples()) {
    refuse_with("parallel.tensor, pipeline or context",
                "it tests on the loader's thread, where ranks cannot agree on their verdicts");
  }
  if (mesh.context.size() == 1) return;
  if (task.has_own_loss()) refuse_with("parallel.context", "its own loss needs whole sequences");
  if (!task.has_flag(TH_TASK_PURE)) {
    refuse_with("parallel.context", "ranks that share an example could make it differently");
  }
}

void check_cuda_graphs(const ModelContext& context, const TrainConfig& train) {
  const auto refuse_since = [&](const std::string& reason) {
    train.refuse("cuda_graphs", "cannot be used, since " + reason);
  };
  if (context.mesh().shares_examples() || context.mesh().zero >= 2) {
    refuse_since("on this mesh the ranks communicate within a pass");
  }
  const Model& model = context.predictor().model();
  if (model.info().is_replayable == 0) {
    refuse_since(fmt::format("the passes of the {} cannot be replayed, as with dropout",
                             model.plugin().title()));
  }
  for (const Task& task : context.tasks()) {
    if (task.ever_trains() && task.has_own_loss()) {
      refuse_since(fmt::format("the {} has its own loss", task.plugin().title()));
    }
  }
}

void check_agree(const Group& ranks, const Json& own) {
  const Json first = ranks.broadcast_result([&] { return own; });
  Json both = first;
  both.update(own);
  for (const auto& [key, value] : both.items()) {
    if (member(first, key) != member(own, key)) refuse("its {} differs from that of rank 0", key);
  }
}

}  // namespace

void check_combinations(const ModelContext& context, const TrainConfig& train) {
  for (const Task& task : context.tasks()) check_task(task, context.mesh());
  if (train.cuda_graphs) check_cuda_graphs(context, train);
}

void check_configs_agree(const Group& ranks, const Experiment& experiment) {
  // The rest of [run] may well differ between machines.
  Json own{{"run.seed", experiment.config().run.seed}, {"kind of device", !is_on_gpu()}};
  for (const Section& section : experiment.sections()) {
    if (section.key() != "run") own[section.key()] = hash_of(json_text(section.to_json()));
  }
  check_agree(ranks, own);
}

void check_data_agrees(const ModelContext& context) {
  if (context.mesh().all.size() == 1) return;
  Json own{{"vocabulary", hash_of(json_text(context.predictor().vocabulary().spellings()))}};
  const Json inputs = context.inputs();
  for (const auto& [key, files] : inputs.items()) {
    for (const Json& file : files) own[key].push_back(file.at("hash"));
  }
  check_agree(context.mesh().all, own);
}

}  // namespace trainhost
