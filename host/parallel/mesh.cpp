#include "host/parallel/mesh.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

constexpr std::array kAxisNames{"pipeline", "data", "context", "tensor"};

using AxisSizes = std::array<int, kAxisNames.size()>;

AxisSizes configured_sizes(const ParallelConfig& config) {
  return {config.pipeline, config.data, config.context, config.tensor};
}

AxisSizes axis_sizes(const ParallelConfig& config, int ranks) {
  AxisSizes sizes = configured_sizes(config);
  const auto inferred = std::ranges::count(sizes, ParallelConfig::kInferred);
  if (inferred > 1) config.refuse("", "may have -1 for only one axis");

  const int fixed = Mesh::smallest_size(config);
  if (inferred == 0 ? ranks != fixed : ranks % fixed != 0) {
    config.refuse(
        "", fmt::format("takes {}{} ranks, but the run has {}. Start it with --nproc {}, or change "
                        "the table.",
                        inferred == 0 ? "" : "a multiple of ", fixed, ranks, fixed));
  }
  std::ranges::replace(sizes, ParallelConfig::kInferred, ranks / fixed);
  return sizes;
}

int zero_group_size(const ParallelConfig& config, int replicas) {
  if (config.zero_group > 1 && config.zero == 0) config.refuse("zero_group", "needs parallel.zero");
  // A config for many machines also runs on part of one.
  if (config.zero_group <= 1 || config.zero_group >= replicas) return replicas;
  if (replicas % config.zero_group != 0) {
    config.refuse("zero_group", fmt::format("must divide the {} data and context ranks", replicas));
  }
  return config.zero_group;
}

}  // namespace

const Mesh& Mesh::alone() {
  static World world;
  static const Mesh mesh(world);
  return mesh;
}

int Mesh::smallest_size(const ParallelConfig& config) {
  int64_t size = 1;
  for (size_t axis = 0; const int each : configured_sizes(config)) {
    if (each == 0) config.refuse(kAxisNames[axis], "must be at least 1, or -1 for the rest");
    size = std::min<int64_t>(size * std::abs(each), INT32_MAX);
    ++axis;
  }
  return static_cast<int>(size);
}

Mesh::Mesh(World& world, const ParallelConfig& config)
    : memory_per_rank(world.memory_per_rank()),
      world_(&world),
      sizes_(axis_sizes(config, world.launch().size)) {
  const auto group = [&](const std::vector<Axis>& axes, Place place, const char* purpose) {
    return world.group(along(axes, world.launch().rank), place, purpose);
  };
  all = new_world_group("");
  pipeline = group({kPipeline}, Place::kDevice, "pipeline");
  replicas = group({kData, kContext}, Place::kDevice, "replicas");
  context = group({kContext}, Place::kDevice, "context");
  tensor = group({kTensor}, Place::kDevice, "tensor");
  // Nothing is sent along this axis alone.
  data = Group(replicas.rank() / context.size(), sizes_[kData], nullptr);
  zero = replicas.size() > 1 && config.zero_group != 1 ? config.zero : 0;
  zero_group_size_ = zero_group_size(config, replicas.size());
  const int rank = world.launch().rank;
  zero_group = world.group(in_zero_group_of(rank, along({kData, kContext}, rank)), Place::kDevice,
                           "replicas");
  replica = group({kPipeline, kTensor}, Place::kCpu, "");
  lockstep = zero == 3 ? all : replica;
}

std::vector<int> Mesh::along(const std::vector<Axis>& axes, int rank) const {
  std::vector<int> ranks{rank};
  for (const Axis axis : axes) {
    const int stride = std::reduce(sizes_.begin() + axis + 1, sizes_.end(), 1, std::multiplies{});
    const int own = rank / stride % sizes_[axis];
    for (const int each : std::exchange(ranks, {})) {
      for (int index = 0; index < sizes_[axis]; ++index) {
        ranks.push_back(each + (index - own) * stride);
      }
    }
  }
  return ranks;
}

Group Mesh::new_world_group(const std::string& purpose) const {
  return world_->group(along({kPipeline, kData, kContext, kTensor}, 0), Place::kCpu, purpose);
}

Group Mesh::all_on_device() const {
  // Without pipeline and tensor ranks, this shares the connections of `replicas`.
  return world_->group(along({kPipeline, kData, kContext, kTensor}, 0), Place::kDevice, "replicas");
}

std::vector<int> Mesh::in_zero_group_of(int rank, std::vector<int> ranks) const {
  std::erase_if(ranks, [&](int other) {
    return replica_of(other) / zero_group_size_ != replica_of(rank) / zero_group_size_;
  });
  return ranks;
}

Group Mesh::along_pipeline(Place place, const std::string& purpose) const {
  return world_->group(along({kPipeline}, all.rank()), place, purpose);
}

Group Mesh::copies_of(const Placement& placement) const {
  std::vector<Axis> axes{kPipeline, kData, kContext};
  if (!placement.is_split) axes.push_back(kTensor);
  std::vector<int> ranks = along(axes, all.rank());
  std::erase_if(ranks, [&](int rank) {
    return std::ranges::count(placement.stages, stage_of(rank)) == 0 ||
           replica_of(rank) % zero_group_size_ != zero_group.rank();
  });
  return world_->group(ranks, Place::kDevice, "copies");
}

std::vector<int> Mesh::sources_of(const Placement& placement, int collector) const {
  std::vector<Axis> axes;
  if (placement.is_sharded) axes = {kData, kContext};
  if (placement.is_split) axes.push_back(kTensor);
  return in_zero_group_of(collector, along(axes, collector));
}

std::string Mesh::description() const {
  std::vector<std::string> axes;
  for (size_t axis = 0; axis < sizes_.size(); ++axis) {
    if (sizes_[axis] > 1) axes.push_back(fmt::format("{} {}", kAxisNames[axis], sizes_[axis]));
  }
  const bool is_hybrid = zero_group_size_ < replicas.size();
  return fmt::format("{}{}{}", fmt::join(axes, " x "),
                     zero > 0 ? fmt::format(", ZeRO-{}", zero) : "",
                     is_hybrid ? fmt::format(" in groups of {}", zero_group_size_) : "");
}

}  // namespace trainhost
