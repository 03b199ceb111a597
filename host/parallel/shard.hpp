#pragma once

#include "host/parallel/mesh.hpp"

namespace trainhost {

int64_t element_count(const th::Shape& shape);

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  // What this has in common with `other`, counted from `origin`.
  Range within(Range other, int64_t origin = 0) const {
    const int64_t first = std::clamp(begin, other.begin, other.end);
    return {first - origin, std::clamp(end, first, other.end) - origin};
  }
};

// The elements of a tensor that one rank holds. Tensor parallelism gives it a part of each section
// of one axis, and ZeRO a range of that part's elements.
struct ShardSpec {
  // The shape of the whole tensor.
  th::Shape shape;
  size_t axis = 0;
  th::Shape sections{};
  int32_t part = 0;
  int32_t parts = 1;
  Range range{};

  th::Shape part_shape() const;

  // Visits the runs of elements that are neighbours in the whole tensor too: where each starts
  // there, and where it lies in the shard.
  void for_each_run(const std::function<void(int64_t start, Range in_shard)>& visit) const;
};

// This rank's shard of a named tensor of floats. All ranks list the same tensors, held or not.
struct Shard {
  std::string name;
  Placement placement;
  ShardSpec spec;
  // Contiguous, and TH_F32 unless it is compact. Absent if the shard is empty.
  th::Tensor values{};
  // Whether it keeps its values for the whole run.
  bool is_frozen = false;
  // Whether `edit` stores it as TH_BF16 if that changes none of its values.
  bool is_compact = false;

  // The values as contiguous TH_F32 in CPU memory. It is a copy only if they are not so already.
  th::Tensor floats() const;

  // Has `write` change each run, in CPU memory.
  void edit(const std::function<void(int64_t start, std::span<float> run)>& write) const;
};

using Shards = std::vector<Shard>;

}  // namespace trainhost
