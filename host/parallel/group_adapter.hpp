#pragma once

#include <trainhost/parallel.h>

#include <deque>

#include "host/parallel/group.hpp"

namespace trainhost {

// A group as a model gets it: collectives with derivatives, over parts of unequal size.
class GroupAdapter {
 public:
  explicit GroupAdapter(const Group& group);
  GroupAdapter(const GroupAdapter&) = delete;
  GroupAdapter& operator=(const GroupAdapter&) = delete;

  const th_group* abi() const { return &abi_; }

 private:
  void sum(th_tensor* tensor, th_tensor** result) const;
  void sum_part(th_tensor* whole, th_tensor** part) const;
  void gather(th_tensor* part, int64_t rows, th_tensor** whole) const;
  void pass_on(th_tensor* tensor, int64_t rows);
  void receive(th_tensor** received);

  Group group_;
  std::deque<std::pair<Work, th::Tensor>> arriving_;
  th_group abi_;
};

}  // namespace trainhost
