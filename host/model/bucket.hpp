#pragma once

#include "host/model/parameter.hpp"

namespace trainhost {

// Parameters that lie in one flat buffer, and are all-reduced or all-gathered together.
//
//                 this rank updates   and keeps the gradients of   and the weights of
//   plain         all                 all                          all
//   ZeRO-1        its slice           all                          all
//   ZeRO-2        its slice           its slice                    all
//   ZeRO-3        its slice           its slice                    its slice
//
// What it does not keep has memory only while a block that needs it runs.
class Bucket {
 public:
  struct Kind {
    Placement placement;
    th_dtype dtype;
    bool is_trainable;
    int zero;
    // Its parameters are compact. Each has a tensor of its own, and the buffer holds nothing.
    bool is_compact;

    bool operator==(const Kind&) const = default;
  };

  Bucket(Kind kind, const Mesh& mesh);

  const Kind& kind() const { return kind_; }
  const std::set<int32_t>& blocks() const { return blocks_; }
  // Whether this rank's pipeline stage has it.
  bool is_held() const { return is_held_; }
  int64_t size() const { return size_; }
  // The memory that it keeps in training, if no compact parameter turns out to fit bf16.
  int64_t bytes() const;

  void add(Parameter& parameter);
  // Settles each parameter's shard.
  void finalize();
  void allocate();
  void allocate_gradients();

  // What this rank updates, its master weights, and their reduced gradients. Both are TH_F32.
  const th::Tensor& master() const { return master_; }
  const th::Tensor& master_gradients() const { return master_gradients_; }
  // A parameter's shard, in the master weights or a buffer like them. Absent if it is empty.
  th::Tensor shard_in(const th::Tensor& buffer, const Parameter& parameter) const;

  // Under ZeRO, the elements of a parameter that a rank of the zero_group updates.
  Range shard_range(const Parameter& parameter, int rank) const;

  // The 16-bit weights that stay in memory for a parameter's shard of the master weights, if any.
  th::Tensor copy_of(const Parameter& parameter) const;

  // Refreshes the weights that stay in memory from the master weights of all replicas.
  Work sync_weights() const;
  // The same, if each `copy_of` is up to date.
  Work all_gather_weights() const;
  // Under ZeRO-3, these all-gather the weights before a block runs, and free them after it.
  void start_unshard();
  void unshard();
  void reshard();

  // Before the backward pass of a block that uses it.
  void prepare_gradients() const;
  // Sums the gradients over the mesh's zero_group.
  Work reduce_gradients() const;
  // Then sums them over the stages, tensor ranks and other zero_groups that have copies of it.
  Work all_reduce_copies() const;
  // Then zeroes the gradients of frozen rows.
  void mask_gradients() const;
  // This rank's term of the squared norm of all gradients, if it has one.
  th::Tensor squared_norm() const;
  void zero_gradients(bool is_master_zeroed = false) const;

 private:
  bool has_separate_master() const { return kind_.dtype != TH_F32 || kind_.zero == 3; }
  void copy_master() const;
  void bind_compact(Parameter& member) const;

  Kind kind_;
  bool is_held_;
  Group replicas_;
  Group copies_;
  std::vector<Parameter*> members_;
  std::set<int32_t> blocks_;
  int64_t size_ = 0;
  // This rank's slice of the buffer, and what it updates: that slice, the whole buffer, or nothing.
  Range slice_;
  Range updated_;

  th::Tensor weights_, updated_weights_, master_;
  th::Tensor gradients_, sliced_gradients_, master_gradients_;
  std::optional<Work> unsharding_;
};

}  // namespace trainhost
