// A th::Group for ATen's tensors.
#pragma once

#include <trainhost/native.hpp>
#include <trainhost/parallel.hpp>

#include "models/kernels/attention.hpp"

namespace models {

class Ranks {
 public:
  explicit Ranks(th::Group group) : group_(group) {}

  int32_t own() const { return group_.rank(); }
  int32_t count() const { return group_.size(); }

  // This rank's part of so many tokens.
  TokenRange part_of(int64_t tokens) const {
    const int64_t first = th_part_start(tokens, own(), count());
    return {first, th_part_start(tokens, own() + 1, count()) - first};
  }

  at::Tensor sum(const at::Tensor& tensor) const { return th::unwrap(group_.sum(dense(tensor))); }
  at::Tensor sum_part(const at::Tensor& whole) const {
    return th::unwrap(group_.sum_part(dense(whole)));
  }
  at::Tensor gather(const at::Tensor& part, int64_t rows) const {
    return th::unwrap(group_.gather(dense(part), rows));
  }

  void pass_on(const at::Tensor& tensor, int64_t rows) const {
    group_.pass_on(dense(tensor), rows);
  }
  at::Tensor receive() const { return th::unwrap(group_.receive()); }

 private:
  static th::Tensor dense(const at::Tensor& tensor) { return th::wrap(tensor.contiguous()); }

  th::Group group_;
};

// Tensor parallelism: the ranks, and the size of the vocabulary that they divide.
struct Division {
  Ranks ranks;
  int64_t vocabulary;
};

}  // namespace models
