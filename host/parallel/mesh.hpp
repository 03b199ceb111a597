#pragma once

#include "host/config/config.hpp"
#include "host/parallel/world.hpp"

namespace trainhost {

// Which ranks hold what of a tensor.
struct Placement {
  // The pipeline stages that have it.
  std::vector<int> stages{0};
  // Whether the tensor ranks each have a part, and whether the replicas each have a shard of that.
  bool is_split = false;
  bool is_sharded = false;

  bool operator==(const Placement&) const = default;
};

// The ranks as a grid: pipeline, data, context, tensor. The last varies fastest, so that the ranks
// that talk most share a machine.
class Mesh {
 public:
  // A process by itself.
  static const Mesh& alone();
  // As the table [parallel] says. It connects the groups below.
  Mesh(World& world, const ParallelConfig& config);

  // The fewest ranks that the table can run on.
  static int smallest_size(const ParallelConfig& config);

  World& world() const { return *world_; }
  // "data 2 x tensor 2, ZeRO-1"
  std::string description() const;

  // The stage of ZeRO, which is 0 if there is only one replica.
  int zero = 0;
  // As in World. Limits that follow from it are the same on all ranks, and on a busy machine.
  int64_t memory_per_rank;
  // On the CPU: all ranks; the pipeline and tensor ranks of this replica, whose first is its
  // leader; and the ranks that must run each forward pass of inference together.
  Group all, replica, lockstep;
  // On the device: each axis; and data x context, whose ranks have the same weights.
  Group pipeline, data, context, tensor, replicas;
  // The neighbouring replicas that ZeRO divides one copy among: all of them, except with HSDP.
  Group zero_group;

  bool is_first_stage() const { return pipeline.is_first(); }
  bool is_last_stage() const { return pipeline.rank() == pipeline.size() - 1; }
  // Whether several ranks compute on each example.
  bool shares_examples() const { return data.size() < all.size(); }
  // True on one rank of each replica. In evaluation, each context rank is a replica with examples
  // of its own.
  bool is_replica_leader() const { return is_first_stage() && tensor.is_first(); }

  // All ranks, on the CPU, for another thread to use.
  Group new_world_group(const std::string& purpose) const;
  // All ranks, on the device.
  Group all_on_device() const;
  // The ranks of the pipeline that this one is in.
  Group along_pipeline(Place place, const std::string& purpose) const;
  // The ranks that have the same shard of a tensor as this one, and each a term of its gradient.
  Group copies_of(const Placement& placement) const;
  // The ranks whose shards make up a tensor once, for `collector`, which is in one of its stages.
  std::vector<int> sources_of(const Placement& placement, int collector) const;
  int stage_of(int rank) const { return rank / (replicas.size() * tensor.size()); }

 private:
  explicit Mesh(World& world) : memory_per_rank(world.memory_per_rank()), world_(&world) {}

  enum Axis { kPipeline, kData, kContext, kTensor, kAxes };

  // The ranks that differ from `rank` only along these axes.
  std::vector<int> along(const std::vector<Axis>& axes, int rank) const;

  int replica_of(int rank) const { return rank / tensor.size() % replicas.size(); }
  // Those of `ranks` whose replicas are in the same zero_group as that of `rank`.
  std::vector<int> in_zero_group_of(int rank, std::vector<int> ranks) const;

  World* world_;
  std::array<int, kAxes> sizes_{1, 1, 1, 1};
  int zero_group_size_ = 1;
};

}  // namespace trainhost
