#pragma once

#include <set>
#include <trainhost/parameter.hpp>

#include "host/parallel/shard.hpp"

namespace trainhost {

// A parameter as this rank knows it. Every rank knows all of them, whatever it holds.
struct Parameter {
  th::Parameter declared;
  bool is_trainable = true;
  bool belongs_to_task = false;
  // Whether it was declared frozen, and is trained since a warm start had no values for it: these
  // rows of it, or all if there are none.
  bool is_unfrozen = false;
  std::vector<Range> trained_rows{};
  // Whether model.init_rules has set `declared.init`.
  bool has_init_rule = false;
  double lr_scale = 1;
  // The dtype that the model computes in. The master weights are fp32.
  th_dtype dtype = TH_F32;
  // A compact parameter is never updated. In place of master weights it has `stored`, which is in
  // bf16 if that changes none of its values.
  bool is_compact = false;
  // The blocks that use it, under any of its names.
  std::set<int32_t> blocks{};

  // From here on, set when the parameters are laid out.
  Placement placement{};
  ShardSpec shard_spec{};
  size_t bucket = 0;
  int64_t offset = 0;

  th::Tensor stored{};
  // What the plugin is bound to, and the sum of its gradients here.
  th::Tensor value{};
  th::Tensor gradient{};
  int64_t zeroed_version = 0;
  // With `trained_rows`: true for the elements of this rank's shard that lie in other rows.
  th::Tensor frozen_mask{};

  void unfreeze(std::vector<Range> rows) {
    is_trainable = is_unfrozen = true;
    trained_rows = std::move(rows);
  }

  int64_t size() const { return element_count(declared.shape); }
  int64_t trained_size() const {
    if (trained_rows.empty()) return size();
    int64_t rows = 0;
    for (const Range run : trained_rows) rows += run.size();
    return rows * (size() / declared.shape[0]);
  }
  // Whether a backward pass of this rank has reached it since its gradient was zeroed.
  bool is_touched() const { return gradient && version_of(gradient) != zeroed_version; }
};

}  // namespace trainhost
