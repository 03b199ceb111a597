#include "host/train/cuda_graphs.hpp"

#include "host/support/messages.hpp"

namespace trainhost {
namespace {

constexpr size_t kMaxGraphs = 64;
constexpr int64_t kUpdatesRemembered = 100;

}  // namespace

std::vector<th::Tensor> CudaGraphCache::run(std::span<const MicroBatch> batches) {
  std::vector<Key> keys;
  std::vector<th::Tensor> losses;
  for (const MicroBatch& micro : batches) {
    // A pass that is not replayed is padded too, so that its result does not depend on the cache.
    if (pads_ && micro.batch->abi().sources == nullptr) {
      const Batch padded = micro.batch->padded(micro.scale);
      losses.push_back(run_one({micro.task, &padded, 1}, keys));
    } else {
      losses.push_back(run_one(micro, keys));
    }
  }
  ++updates_;
  for (const Key& key : keys) last_seen_[key] = updates_;
  std::erase_if(last_seen_,
                [&](const auto& each) { return each.second + kUpdatesRemembered < updates_; });
  std::erase_if(graphs_, [&](const auto& each) { return !last_seen_.contains(each.first); });
  return losses;
}

th::Tensor CudaGraphCache::run_one(const MicroBatch& micro, std::vector<Key>& seen) {
  const Key& key = seen.emplace_back(micro.task, micro.scale, micro.batch->shape());
  const auto found = graphs_.find(key);
  const bool is_new = found == graphs_.end();
  if (is_new && (graphs_.size() == kMaxGraphs || !last_seen_.contains(key))) return pass_(micro);
  Graph& graph = is_new ? capture(key, micro) : found->second;
  graph.batch.overwrite_with(*micro.batch);
  graph.replay();
  std::ranges::for_each(graph.touched, mark_written);
  return graph.loss.call("clone");
}

CudaGraphCache::Graph& CudaGraphCache::capture(const Key& key, const MicroBatch& micro) {
  Graph& graph = graphs_.try_emplace(key, *micro.batch).first->second;
  std::vector<std::pair<th::Tensor, int64_t>> versions;
  for (const Parameter& each : parameters_.all()) {
    if (each.gradient) versions.emplace_back(each.gradient, version_of(each.gradient));
  }
  const MicroBatch fixed{micro.task, &graph.batch, micro.scale};
  graph.replay = recorded([this, &graph, fixed] { graph.loss = pass_(fixed); });
  for (const auto& [gradient, version] : versions) {
    if (version_of(gradient) != version) graph.touched.push_back(gradient);
  }
  note("recorded a pass of {} tokens for the task {}", micro.batch->output_tokens(),
       micro.task->name());
  return graph;
}

}  // namespace trainhost
