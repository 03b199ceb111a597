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
  return {{"count", count + output.added_count},
          {"has_targets", output.has_targets},
          {"examples", output.examples.size()},
          {"tokens", tokens},
          {"flops", flops},
          {"batches", trained.size()},
          {"changes", output.changes},
          {"kept", output.kept},
          {"samples", output.samples},
          {"rejected", output.rollouts.rejected},
          {"rollout_counts", output.rollouts.counts},
          {"events", events},
          {"measures", to_json(output.measures)}};
}

void merge_stats(TaskBatch::Stats& stats, const Json& other) {
  stats.count += other["count"].get<double>();
  stats.has_targets |= other["has_targets"].get<bool>();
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
  append(stats.rejected, "rejected");
  stats.rejected.resize(std::min(stats.rejected.size(), RolloutStats::kMaxRejected));
  for (const auto& [name, count] : other["rollout_counts"].items()) {
    stats.rollout_counts[name] += count.get<int64_t>();
  }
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
  return std::ranges::any_of(batches, [](const TaskBatch& each) { return each.stats.has_targets; });
}

std::vector<std::span<TaskBatch>> by_task(std::span<TaskBatch> batches) {
  std::vector<std::span<TaskBatch>> groups;
  while (!batches.empty()) {
    const size_t count = std::ranges::count(batches, batches.front().task, &TaskBatch::task);
    groups.push_back(batches.first(count));
    batches = batches.subspan(count);
  }
  return groups;
}

void commit_changes(std::span<TaskBatch> batches) {
  for (const std::span<TaskBatch> of_task : by_task(batches)) {
    std::vector<std::string> changes;
    for (const TaskBatch& each : of_task) {
      changes.insert(changes.end(), each.stats.changes.begin(), each.stats.changes.end());
    }
    of_task.front().task->commit(changes);
  }
}

}  // namespace trainhost
