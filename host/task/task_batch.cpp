#include "host/task/task_batch.hpp"

namespace trainhost {
namespace {

Json local_stats(const TaskBatch& batch, const Model& model) {
  const TaskOutput& output = batch.output;
  const std::vector<const Batch*> trained = batch.trained_batches();
  double count = 0;
  int64_t tokens = 0;
  for (const Example& example : output.examples) {
    count += example.count;
    tokens += example.token_count();
  }
  double flops = 0;
  for (const Batch* each : trained) flops += model.flops(*each);
  Json events = Json::array();
  for (const auto& [record, what] : output.events) events.push_back(what);
  return {{"count", count},
          {"examples", output.examples.size()},
          {"tokens", tokens},
          {"flops", flops},
          {"batches", trained.size()},
          {"changes", output.changes},
          {"kept", output.kept},
          {"samples", output.samples},
          {"events", events},
          {"measures", to_json(output.measures)}};
}

void merge_stats(TaskBatch::Stats& stats, const Json& other) {
  stats.count += other["count"].get<double>();
  stats.examples += other["examples"].get<int64_t>();
  stats.tokens += other["tokens"].get<int64_t>();
  stats.flops += other["flops"].get<double>();
  const auto append = [&](std::vector<std::string>& list, const char* name) {
    for (const Json& item : other[name]) list.push_back(item);
  };
  append(stats.changes, "changes");
  append(stats.kept, "kept");
  append(stats.samples, "samples");
  append(stats.events, "events");
  stats.samples.resize(std::min(stats.samples.size(), TaskOutput::kMaxSamples));
  add_means(stats.measures, other["measures"]);
}

}  // namespace

std::vector<const Batch*> TaskBatch::trained_batches() const {
  std::vector<const Batch*> trained;
  const auto counts = [](const Example& example) { return example.count > 0; };
  if (std::ranges::none_of(output.examples, counts)) return trained;
  for (const Batch& batch : micro_batches) {
    if (task->has_own_loss() || batch.has_labels()) trained.push_back(&batch);
  }
  return trained;
}

size_t all_gather_stats(std::span<TaskBatch> batches, const Predictor& predictor) {
  const Mesh& mesh = predictor.mesh();
  Json own;
  if (mesh.is_replica_leader() && mesh.context.is_first()) {
    for (const TaskBatch& batch : batches) own.push_back(local_stats(batch, predictor.model()));
  }
  size_t most = 0;
  for (const Json& of_rank : mesh.all.all_gather(std::move(own))) {
    size_t micro_batches = 0;
    for (size_t i = 0; i < of_rank.size(); ++i) {
      merge_stats(batches[i].stats, of_rank[i]);
      micro_batches += of_rank[i]["batches"].get<size_t>();
    }
    most = std::max(most, micro_batches);
  }
  return most;
}

bool has_targets(std::span<const TaskBatch> batches) {
  return std::ranges::any_of(batches, [](const TaskBatch& each) { return each.stats.count != 0; });
}

void commit_changes(const StepBatch& batches) {
  for (auto next = batches.begin(); next != batches.end();) {
    const Task* task = next->task;
    std::vector<std::string> changes;
    for (; next != batches.end() && next->task == task; ++next) {
      changes.insert(changes.end(), next->stats.changes.begin(), next->stats.changes.end());
    }
    task->commit(changes);
  }
}

}  // namespace trainhost
