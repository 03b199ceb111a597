#include "host/checkpoint/writer.hpp"

#include <set>

#include "host/support/error.hpp"
#include "host/support/hash.hpp"

namespace trainhost {
namespace {

void place(const Piece& piece, const th::Tensor& values, const th::Tensor& whole) {
  const std::span<const float> from = values.elements<float>();
  const std::span<float> to = whole.elements<float>();
  piece.for_each_run([&](int64_t start, Range run) {
    std::ranges::copy(from.subspan(run.begin, run.size()), to.begin() + start);
  });
}

// What tells one rank's piece from another's: its part and its range.
th::Tensor new_label() { return uninitialized({3}, TH_I64, Place::kCpu); }

}  // namespace

std::vector<int> Draft::choose_writers(const Shards& shards) const {
  std::vector<int64_t> loads(mesh_.all.size());
  std::vector<int> writers;
  for (const Shard& shard : shards) {
    int idlest = -1;
    for (int rank = 0; rank < mesh_.all.size(); ++rank) {
      if (std::ranges::count(shard.spread.stages, mesh_.stage_of(rank)) == 0) continue;
      if (idlest < 0 || loads[rank] < loads[idlest]) idlest = rank;
    }
    loads[idlest] += element_count(shard.piece.shape);
    writers.push_back(idlest);
  }
  return writers;
}

void Draft::add_tensors(const std::string& stem, const Shards& shards, bool in_one_file) {
  const int rank = mesh_.all.rank();
  const std::vector<int> writers =
      in_one_file ? std::vector<int>(shards.size()) : choose_writers(shards);
  NamedShapes own;
  for (size_t i = 0; i < shards.size(); ++i) {
    if (writers[i] == rank) own.emplace_back(shards[i].name, shards[i].piece.shape);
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
      const th::Tensor whole = collect(shards[i]);
      file->write(whole.elements<float>().data(), whole.elements<float>().size_bytes());
    } else if (std::ranges::count(mesh_.sources_of(shards[i].spread, writers[i]), rank) > 0) {
      send(shards[i], writers[i]);
    }
  }
}

void Draft::send(const Shard& shard, int writer) const {
  const th::Tensor label = new_label();
  std::ranges::copy(
      std::array<int64_t, 3>{shard.piece.part, shard.piece.range.begin, shard.piece.range.end},
      label.elements<int64_t>().begin());
  mesh_.all.channel().send(label, writer).wait();
  if (shard.values) mesh_.all.channel().send(on_cpu(shard.values), writer).wait();
}

th::Tensor Draft::collect(const Shard& shard) const {
  const std::vector<int> sources = mesh_.sources_of(shard.spread, mesh_.all.rank());
  if (sources.size() == 1 && shard.values) return on_cpu(shard.values);
  th::Tensor whole = uninitialized(shard.piece.shape, TH_F32, Place::kCpu);
  if (shard.values) place(shard.piece, on_cpu(shard.values), whole);
  for (const int source : sources) {
    if (source == mesh_.all.rank()) continue;
    const th::Tensor label = new_label();
    mesh_.all.channel().receive(label, source).wait();
    Piece piece = shard.piece;
    piece.part = static_cast<int32_t>(label.elements<int64_t>()[0]);
    piece.range = {label.elements<int64_t>()[1], label.elements<int64_t>()[2]};
    const th::Tensor values = uninitialized({piece.range.size()}, TH_F32, Place::kCpu);
    mesh_.all.channel().receive(values, source).wait();
    place(piece, values, whole);
  }
  return whole;
}

CheckpointWriter::CheckpointWriter(const Mesh& mesh)
    : mesh_(mesh), background_(mesh.all_again("checkpoints")) {}

void CheckpointWriter::write(const fs::path& folder, const std::function<Json(Draft&)>& fill,
                             std::function<void()> once_whole) {
  wait();
  std::unique_ptr<FolderAside> aside;
  const Json path = mesh_.all.from_first([&] {
    aside = std::make_unique<FolderAside>(folder);
    return aside->path().string();
  });
  Draft draft(mesh_, path.get<std::string>());
  if (!fs::exists(draft.folder())) {
    fail("cannot see {}: the run folder must be on a file system that all machines share",
         draft.folder());
  }
  Json entries = fill(draft);

  auto finish = [this, draft, aside = std::move(aside), entries = std::move(entries),
                 once_whole = std::move(once_whole)]() mutable {
    const std::unique_ptr<FolderAside> removed_on_failure = std::move(aside);
    Json hashes = Json::object();
    for (const std::string& name : draft.own_files()) {
      hashes[name] = hash_of_file(draft.folder() / name);
      File::open(draft.folder() / name).sync();
    }
    for (const Json& others : background_.exchange(hashes)) hashes.update(others);
    if (!removed_on_failure) return;
    Checkpoint::write_manifest(draft.folder(), entries, hashes);
    removed_on_failure->commit();
    once_whole();
  };
  finishing_ = std::async(std::launch::async, std::move(finish));
}

void CheckpointWriter::wait() {
  if (finishing_.valid()) finishing_.get();
}

void CheckpointWriter::check() {
  const std::chrono::seconds now{0};
  if (finishing_.valid() && finishing_.wait_for(now) == std::future_status::ready) wait();
}

}  // namespace trainhost
