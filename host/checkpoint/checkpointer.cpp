#include "host/checkpoint/checkpointer.hpp"

#include <ranges>
#include <set>

#include "host/support/hash.hpp"
#include "host/support/messages.hpp"

namespace trainhost {
namespace {

void copy_into_whole(const ShardSpec& spec, const th::Tensor& values, const th::Tensor& whole) {
  const std::span<const float> from = values.elements<float>();
  const std::span<float> to = whole.elements<float>();
  spec.for_each_run([&](int64_t start, Range run) {
    std::ranges::copy(from.subspan(run.begin, run.size()), to.begin() + start);
  });
}

// What tells one rank's shard from another's: its part and its range.
th::Tensor new_shard_header() { return uninitialized({3}, TH_I64, Place::kCpu); }

bool hold_exactly(const std::vector<fs::path>& files, const Shards& shards) {
  const SavedTensors stored(files);
  return stored.entries().size() == shards.size() &&
         std::ranges::all_of(
             shards, [&](const Shard& each) { return stored.entries().contains(each.name); });
}

}  // namespace

void CheckpointDraft::add_weights(const std::string& stem, const Shards& shards) {
  const bool in_one_file = mesh_.zero < 3 && mesh_.tensor.size() == 1 && mesh_.pipeline.size() == 1;
  Shards frozen;
  Shards trained;
  std::ranges::partition_copy(shards, std::back_inserter(frozen), std::back_inserter(trained),
                              &Shard::is_frozen);
  write_tensors(stem, trained, in_one_file);
  if (frozen.empty() || std::exchange(has_frozen_, true)) return;
  shared_files_ = mesh_.all.broadcast_result([&] { return link_frozen(frozen); });
  if (shared_files_.empty()) write_tensors(Checkpoint::kFrozen, frozen, in_one_file);
}

// Links all of the previous checkpoint's frozen files, or none. They are checked first, so that
// damage to them never spreads to a checkpoint whose weights are still sound in memory.
Json CheckpointDraft::link_frozen(const Shards& frozen) const {
  std::error_code error;
  // Two runs share nothing, so that neither can harm the other.
  if (!fs::equivalent(previous_.parent_path(), folder_.parent_path(), error)) return Json::object();
  Json files = Checkpoint::tensor_files_in(member(Checkpoint::peek(previous_), "files"),
                                           Checkpoint::kFrozen);
  std::vector<fs::path> links;
  bool is_usable = true;
  for (const auto& [name, hash] : files.items()) {
    fs::create_hard_link(previous_ / name, links.emplace_back(folder_ / name), error);
    is_usable = !error && hash == hash_of_file(links.back());
    if (!is_usable && !error) warn("{} is damaged, so it is written again", previous_ / name);
    if (!is_usable) break;
  }
  if (is_usable && hold_exactly(links, frozen)) return files;
  for (const fs::path& link : links) fs::remove(link);
  return Json::object();
}

std::vector<int> CheckpointDraft::choose_writers(const Shards& shards) const {
  std::vector<int64_t> loads(mesh_.all.size());
  std::vector<int> writers;
  for (const Shard& shard : shards) {
    int least_loaded = -1;
    for (int rank = 0; rank < mesh_.all.size(); ++rank) {
      if (std::ranges::count(shard.placement.stages, mesh_.stage_of(rank)) == 0) continue;
      if (least_loaded < 0 || loads[rank] < loads[least_loaded]) least_loaded = rank;
    }
    loads[least_loaded] += element_count(shard.spec.shape);
    writers.push_back(least_loaded);
  }
  return writers;
}

void CheckpointDraft::write_tensors(const std::string& stem, const Shards& shards,
                                    bool in_one_file) {
  const int rank = mesh_.all.rank();
  const std::vector<int> writers =
      in_one_file ? std::vector<int>(shards.size()) : choose_writers(shards);
  NamedShapes own;
  for (size_t i = 0; i < shards.size(); ++i) {
    if (writers[i] == rank) own.emplace_back(shards[i].name, shards[i].spec.shape);
  }
  std::set<int> all(writers.begin(), writers.end());
  if (all.empty()) all.insert(0);
  std::optional<File> file;
  if (all.contains(rank)) {
    own_files_.push_back(
        Checkpoint::tensor_file(stem, std::distance(all.begin(), all.find(rank)), all.size()));
    file = start_safetensors(folder_ / own_files_.back(), own);
  }
  for (size_t i = 0; i < shards.size(); ++i) {
    if (file && writers[i] == rank) {
      const th::Tensor whole = gather(shards[i]);
      file->write(whole.elements<float>().data(), whole.elements<float>().size_bytes());
    } else if (std::ranges::count(mesh_.sources_of(shards[i].placement, writers[i]), rank) > 0) {
      send(shards[i], writers[i]);
    }
  }
}

void CheckpointDraft::send(const Shard& shard, int writer) const {
  const th::Tensor header = new_shard_header();
  std::ranges::copy(
      std::array<int64_t, 3>{shard.spec.part, shard.spec.range.begin, shard.spec.range.end},
      header.elements<int64_t>().begin());
  mesh_.all.channel().send(header, writer).wait();
  if (shard.values) mesh_.all.channel().send(shard.floats(), writer).wait();
}

th::Tensor CheckpointDraft::gather(const Shard& shard) const {
  const std::vector<int> sources = mesh_.sources_of(shard.placement, mesh_.all.rank());
  if (sources.size() == 1 && shard.values) return shard.floats();
  th::Tensor whole = uninitialized(shard.spec.shape, TH_F32, Place::kCpu);
  if (shard.values) copy_into_whole(shard.spec, shard.floats(), whole);
  for (const int source : sources) {
    if (source == mesh_.all.rank()) continue;
    const th::Tensor header = new_shard_header();
    mesh_.all.channel().receive(header, source).wait();
    ShardSpec spec = shard.spec;
    spec.part = static_cast<int32_t>(header.elements<int64_t>()[0]);
    spec.range = {header.elements<int64_t>()[1], header.elements<int64_t>()[2]};
    const th::Tensor values = uninitialized({spec.range.size()}, TH_F32, Place::kCpu);
    mesh_.all.channel().receive(values, source).wait();
    copy_into_whole(spec, values, whole);
  }
  return whole;
}

Checkpointer::Checkpointer(const Mesh& mesh, const Checkpoint* resumed)
    : mesh_(mesh),
      resumed_(resumed),
      previous_(resumed != nullptr ? resumed->folder() : ""),
      background_(mesh.new_world_group("checkpoints")) {}

void Checkpointer::add(const char* name, Stateful& part) {
  parts_.emplace_back(name, &part);
  if (resumed_ != nullptr) part.load(part.has_entry() ? (*resumed_)[name] : Json(), *resumed_);
}

void Checkpointer::save(const fs::path& folder,
                        const std::function<Json(CheckpointDraft&)>& save_model,
                        std::function<void()> on_commit) {
  wait();
  std::unique_ptr<StagedFolder> staged;
  const Json path = mesh_.all.broadcast_result([&] {
    staged = std::make_unique<StagedFolder>(folder);
    return staged->path().string();
  });
  CheckpointDraft draft(mesh_, path.get<std::string>(), std::exchange(previous_, folder));
  if (!fs::exists(draft.folder())) {
    fail("cannot see {}: the run folder must be on a file system that all machines share",
         draft.folder());
  }
  Json entries = save_model(draft);
  for (const auto& [name, part] : parts_) {
    Json entry = part->save(draft);
    if (part->has_entry()) entries[name] = std::move(entry);
  }

  auto finish = [this, draft, staged = std::move(staged), entries = std::move(entries),
                 on_commit = std::move(on_commit)]() mutable {
    const std::unique_ptr<StagedFolder> removed_on_failure = std::move(staged);
    Json hashes = draft.shared_files();
    for (const std::string& name : draft.own_files()) {
      hashes[name] = hash_of_file(draft.folder() / name);
      File::open(draft.folder() / name).sync();
    }
    for (const Json& others : background_.all_gather(hashes)) hashes.update(others);
    if (!removed_on_failure) return;
    Checkpoint::write_manifest(draft.folder(), entries, hashes);
    removed_on_failure->commit();
    on_commit();
  };
  finishing_ = std::async(std::launch::async, std::move(finish));
}

void Checkpointer::wait() {
  if (finishing_.valid()) finishing_.get();
}

void Checkpointer::check() {
  const std::chrono::seconds now{0};
  if (finishing_.valid() && finishing_.wait_for(now) == std::future_status::ready) wait();
}

}  // namespace trainhost
