#include "host/model/parameters.hpp"

#include <fnmatch.h>

#include <numbers>
#include <ranges>
#include <trainhost/random.hpp>

#include "host/parallel/pipeline_link.hpp"
#include "host/support/error.hpp"

namespace trainhost {
namespace {

double draw(th::Init init, uint64_t key, uint64_t index) {
  if (init.distribution == TH_INIT_CONSTANT) return init.scale;
  const double unit = th_random_unit(key, 2 * index);
  if (init.distribution == TH_INIT_UNIFORM) return init.scale * (2 * unit - 1);
  const double angle = 2 * std::numbers::pi * th_random_unit(key, 2 * index + 1);
  return init.scale * std::sqrt(-2 * std::log(1 - unit)) * std::cos(angle);
}

th::Shape checked_sections(const th_parameter& given, const std::string& name) {
  th::Shape sections(std::begin(given.sections), std::ranges::find(given.sections, 0));
  if (sections.empty()) return sections;
  if (given.split_axis >= given.rank || std::ranges::min(sections) < 0 ||
      std::reduce(sections.begin(), sections.end()) != given.shape[given.split_axis]) {
    fail("the sections of the parameter '{}' do not make up one of its axes", name);
  }
  return sections;
}

}  // namespace

void Parameters::Group::add(const th_parameter* declared) {
  const th_parameter given = th::current(*declared);
  if (given.name == nullptr) fail("a parameter lacks its name or its struct_size");
  const std::string name = prefix_ + given.name;
  if (given.rank > TH_MAX_RANK) fail("the parameter '{}' has too many axes", name);
  const th::Shape shape(std::begin(given.shape), std::begin(given.shape) + given.rank);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent <= 0; })) {
    fail("the parameter '{}' has the shape {}", name, shape);
  }
  if (given.init < TH_INIT_CONSTANT || given.init > TH_INIT_UNIFORM) {
    fail("the parameter '{}' has an unknown initialiser", name);
  }
  if (all_.find(name) != nullptr) fail("the parameter '{}' is declared twice", name);
  if (given.tied_to != nullptr) {
    Parameter* original = all_.find(prefix_ + given.tied_to);
    if (original == nullptr || original->declared.shape != shape) {
      fail("'{}' is tied to '{}', which is no earlier parameter of its shape", name, given.tied_to);
    }
    original->blocks.insert(given.block);
    members_.push_back(original);
    return;
  }
  all_.all_.push_back({.declared = {name,
                                    shape,
                                    given.role,
                                    {given.init, given.init_scale},
                                    given.rows,
                                    given.block,
                                    "",
                                    given.inherits == nullptr ? "" : given.inherits,
                                    given.split_axis,
                                    checked_sections(given, name)},
                       .is_trainable = given.role != TH_ROLE_BUFFER && given.is_frozen == 0,
                       .belongs_to_task = !prefix_.empty(),
                       .blocks = {given.block}});
  members_.push_back(all_.by_name_[name] = &all_.all_.back());
}

std::vector<th_tensor*> Parameters::Group::handles() const {
  std::vector<th_tensor*> handles;
  handles.reserve(members_.size());
  for (const Parameter* member : members_) handles.push_back(member->value.get());
  return handles;
}

int64_t Parameters::count(bool only_trainable) const {
  int64_t total = 0;
  for (const Parameter& each : all_) {
    if (only_trainable ? each.is_trainable : each.declared.role != TH_ROLE_BUFFER) {
      total += only_trainable ? each.trained_size() : each.size();
    }
  }
  return total;
}

Parameter* Parameters::find(const std::string& name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<Parameter*> Parameters::matching(const std::string& glob) {
  std::vector<Parameter*> found;
  for (Parameter& each : all_) {
    const std::string& name = each.declared.name;
    if (fnmatch(glob.c_str(), name.c_str(), 0) == 0 || name.starts_with(glob + ".")) {
      found.push_back(&each);
    }
  }
  return found;
}

void Parameters::lay_out(int32_t block_count, int64_t bucket_bytes) {
  divide_blocks(block_count);
  const auto first_block = [](const Parameter* parameter) { return *parameter->blocks.begin(); };
  std::vector<Parameter*> in_order = matching("*");
  std::ranges::stable_sort(in_order, {}, first_block);
  for (Parameter* parameter : in_order) {
    const Bucket::Kind kind = kind_of(*parameter);
    const auto latest = std::ranges::find(buckets_ | std::views::reverse, kind, &Bucket::kind);
    // From ZeRO-2 on, a bucket's memory comes and goes with its block.
    const bool has_room =
        latest != buckets_.rend() &&
        (kind.zero >= 2 ? latest->blocks() == parameter->blocks
                        : mesh_.replicas.size() == 1 || latest->size() * 4 < bucket_bytes);
    parameter->bucket = has_room ? buckets_.rend() - latest - 1 : buckets_.size();
    if (!has_room) buckets_.emplace_back(kind, mesh_);

    const th::Parameter& declared = parameter->declared;
    const auto tensor = kind.placement.is_split ? mesh_.tensor : Mesh::alone().tensor;
    parameter->placement = kind.placement;
    parameter->shard_spec = {declared.shape, declared.split_axis, declared.sections, tensor.rank(),
                             tensor.size()};
    buckets_[parameter->bucket].add(*parameter);
  }
  used_by_.resize(block_count);
  for (Bucket& bucket : buckets_) {
    bucket.finalize();
    for (const int32_t block : bucket.blocks()) used_by_[block].push_back(&bucket);
  }
}

// A block costs about as much as it has weights, but for tables that it only looks rows up in.
void Parameters::divide_blocks(int32_t block_count) {
  const int32_t last = block_count - 1;
  std::vector<double> costs(block_count);
  for (Parameter& each : all_) {
    if (each.belongs_to_task) each.blocks = {last};
    for (const int32_t block : each.blocks) {
      if (block < 0 || block > last) {
        fail("the parameter '{}' is of block {}, but the model has {}", each.declared.name, block,
             block_count);
      }
      if (each.declared.role != TH_ROLE_EMBEDDING || block == last) {
        costs[block] += static_cast<double>(each.size());
      }
    }
  }
  stage_bounds_ = divide_into_stages(costs, mesh_.pipeline.size());
}

Bucket::Kind Parameters::kind_of(const Parameter& parameter) const {
  std::vector<int> stages;
  for (int stage = 0; stage < mesh_.pipeline.size(); ++stage) {
    const auto used = parameter.blocks.lower_bound(stage_bounds_[stage]);
    // Every stage runs a task's code in evaluation.
    if (parameter.belongs_to_task ||
        (used != parameter.blocks.end() && *used < stage_bounds_[stage + 1])) {
      stages.push_back(stage);
    }
  }
  // What the head or several blocks use is needed at both ends of a pass, so ZeRO keeps it whole.
  const bool is_kept =
      parameter.blocks.size() > 1 || parameter.blocks.contains(stage_bounds_.back() - 1);
  int zero = is_kept ? std::min(mesh_.zero, 1) : mesh_.zero;
  if (!parameter.is_trainable && zero < 3) zero = 0;
  const bool is_split =
      mesh_.tensor.size() > 1 && !parameter.belongs_to_task && !parameter.declared.sections.empty();
  if (parameter.is_compact) return {{stages, is_split, false}, parameter.dtype, false, 0, true};
  return {{stages, is_split, zero > 0}, parameter.dtype, parameter.is_trainable, zero, false};
}

Range Parameters::own_blocks() const {
  return {stage_bounds_[mesh_.pipeline.rank()], stage_bounds_[mesh_.pipeline.rank() + 1]};
}

void Parameters::allocate() { std::ranges::for_each(buckets_, &Bucket::allocate); }

void initialize(const th::Parameter& declared, const Shard& shard, uint64_t seed) {
  const uint64_t key = th::subkey(th::subkey(seed, "init"), declared.name);
  shard.edit([&](int64_t start, std::span<float> run) {
    parallel_for(std::ssize(run), 4096, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        run[i] = static_cast<float>(draw(declared.init, key, start + i));
      }
    });
  });
}

void Parameters::sync_weights(bool only_trainable) const {
  Work syncing;
  for (const Bucket& bucket : buckets_) {
    if (!only_trainable || bucket.kind().is_trainable) syncing += bucket.sync_weights();
  }
  syncing.wait();
  notify_();
}

void Parameters::all_gather_updated_weights() const {
  Work gathering;
  for (const Bucket& bucket : buckets_) {
    if (bucket.kind().is_trainable) gathering += bucket.all_gather_weights();
  }
  gathering.wait();
  notify_();
}

std::vector<th::Tensor> Parameters::masters() const {
  std::vector<th::Tensor> buffers(buckets_.size());
  std::ranges::transform(buckets_, buffers.begin(), &Bucket::master);
  return buffers;
}

Shards Parameters::shards_in(const std::vector<th::Tensor>& buffers) const {
  Shards shards;
  for (const Parameter& each : all_) {
    shards.push_back({each.declared.name, each.placement, each.shard_spec,
                      buckets_[each.bucket].shard_in(buffers[each.bucket], each),
                      !each.is_trainable && each.declared.role != TH_ROLE_BUFFER, each.is_compact});
  }
  return shards;
}

}  // namespace trainhost
