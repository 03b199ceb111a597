// The collectives of a th::Group, on ATen's tensors.
#pragma once

#include <trainhost/native.hpp>
#include <trainhost/parallel.hpp>

#include "models/kernels/attention.hpp"

namespace models {

class ProcessGroup {
 public:
  explicit ProcessGroup(th::Group group) : group_(group) {}

  int32_t rank() const { return group_.rank(); }
  int32_t size() const { return group_.size(); }

  // This rank's shard of so many rows.
  TokenRange shard_of(int64_t rows) const {
    const int64_t first = th_part_start(rows, rank(), size());
    return {first, th_part_start(rows, rank() + 1, size()) - first};
  }

  at::Tensor all_reduce(const at::Tensor& tensor) const {
    return th::unwrap(group_.sum(dense(tensor)));
  }
  at::Tensor reduce_scatter(const at::Tensor& whole) const {
    return th::unwrap(group_.sum_part(dense(whole)));
  }
  // `rows` is the size of the result.
  at::Tensor all_gather(const at::Tensor& shard, int64_t rows) const {
    return th::unwrap(group_.gather(dense(shard), rows));
  }

  // Starts to send `tensor` to the next rank, and to receive `rows` rows from the previous one.
  void start_ring_exchange(const at::Tensor& tensor, int64_t rows) const {
    group_.pass_on(dense(tensor), rows);
  }
  // Waits for the oldest exchange, and returns what it received.
  at::Tensor finish_ring_exchange() const { return th::unwrap(group_.receive()); }

 private:
  static th::Tensor dense(const at::Tensor& tensor) { return th::wrap(tensor.contiguous()); }

  th::Group group_;
};

// The ranks of tensor parallelism, and the size of the vocabulary that is sharded across them.
struct TensorParallel {
  ProcessGroup group;
  int64_t vocab_size;
};

}  // namespace models
