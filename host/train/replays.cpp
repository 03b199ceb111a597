#include "host/train/replays.hpp"

#include "host/support/messages.hpp"

namespace trainhost {
namespace {

constexpr size_t kMaxRecordings = 32;
constexpr int64_t kUpdatesRemembered = 100;

}  // namespace

std::vector<th::Tensor> Replays::run(std::span<const MicroBatch> batches) {
  std::vector<Key> keys;
  std::vector<th::Tensor> losses;
  for (const MicroBatch& micro : batches) {
    losses.push_back(
        run_one(micro, keys.emplace_back(micro.task, micro.scale, micro.batch->shape())));
  }
  ++updates_;
  for (const Key& key : keys) last_seen_[key] = updates_;
  std::erase_if(last_seen_,
                [&](const auto& each) { return each.second + kUpdatesRemembered < updates_; });
  std::erase_if(recordings_, [&](const auto& each) { return !last_seen_.contains(each.first); });
  return losses;
}

th::Tensor Replays::run_one(const MicroBatch& micro, const Key& key) {
  const auto found = recordings_.find(key);
  const bool is_new = found == recordings_.end();
  if (is_new && (recordings_.size() == kMaxRecordings || !last_seen_.contains(key)))
    return pass_(micro);
  Recording& recording = is_new ? record(key, micro) : found->second;
  recording.batch.overwrite_with(*micro.batch);
  recording.replay();
  std::ranges::for_each(recording.touched, mark_written);
  return recording.loss.call("clone");
}

Replays::Recording& Replays::record(const Key& key, const MicroBatch& micro) {
  Recording& recording = recordings_.try_emplace(key, *micro.batch).first->second;
  std::vector<std::pair<th::Tensor, int64_t>> versions;
  for (const Parameter& each : parameters_.all()) {
    if (each.gradient) versions.emplace_back(each.gradient, version_of(each.gradient));
  }
  const MicroBatch fixed{micro.task, &recording.batch, micro.scale};
  recording.replay = recorded([this, &recording, fixed] { recording.loss = pass_(fixed); });
  for (const auto& [gradient, version] : versions) {
    if (version_of(gradient) != version) recording.touched.push_back(gradient);
  }
  note("recorded a pass of {} tokens for the task {}", micro.batch->output_tokens(),
       micro.task->name());
  return recording;
}

}  // namespace trainhost
