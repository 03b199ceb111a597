// A process group for tensor or context parallelism; parallel.h explains the calls.
#pragma once

#include <trainhost/parallel.h>

#include <trainhost/tensor.hpp>

namespace th {

class Group {
 public:
  explicit Group(const th_group* group) : group_(group) {}

  int32_t rank() const { return group_->rank; }
  int32_t size() const { return group_->size; }

  Tensor sum(const Tensor& tensor) const { return call(group_->sum, tensor.get()); }
  Tensor sum_part(const Tensor& whole) const { return call(group_->sum_part, whole.get()); }
  Tensor gather(const Tensor& part, int64_t rows) const {
    return call(group_->gather, part.get(), rows);
  }

  void pass_on(const Tensor& tensor, int64_t rows) const {
    check(group_->pass_on(group_->context, tensor.get(), rows));
  }
  Tensor receive() const { return call(group_->receive); }

 private:
  template <class Function, class... Arguments>
  Tensor call(Function function, Arguments... arguments) const {
    return Tensor::from(
        [&](th_tensor** result) { check(function(group_->context, arguments..., result)); });
  }

  const th_group* group_;
};

}  // namespace th
