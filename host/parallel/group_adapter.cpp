#include "host/parallel/group_adapter.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

th::Tensor dense(const th::Tensor& tensor) { return tensor.call("detach").call("contiguous"); }

th::Tensor empty_with_rows(const th::Tensor& tensor, int64_t rows) {
  th::Shape shape = tensor.shape();
  shape.at(0) = rows;
  return uninitialized(shape, tensor.dtype());
}

th::Tensor all_reduce_sum(const Group& group, const th::Tensor& tensor) {
  th::Tensor result = dense(tensor).call("clone");
  group.all_reduce(result).wait();
  return result;
}

// The collectives take equal parts, so each rank's rows are padded to those of the largest part.
struct Slots {
  const Group& group;
  int64_t rows;
  int64_t each = (rows + group.size() - 1) / group.size();

  bool are_full() const { return rows % group.size() == 0; }
  int64_t start(int rank) const { return th_part_start(rows, rank, group.size()); }
  int64_t count(int rank) const { return start(rank + 1) - start(rank); }
  th::Tensor in_whole(const th::Tensor& whole, int rank) const {
    return whole.call("narrow", 0, start(rank), count(rank));
  }
  th::Tensor in_slots(const th::Tensor& slots, int rank) const {
    return slots.call("narrow", 0, rank * each, count(rank));
  }
};

th::Tensor all_gather_rows(const Group& group, const th::Tensor& part, int64_t rows) {
  const Slots slots{group, rows};
  if (part.shape().at(0) != slots.count(group.rank())) {
    fail("rank {} of {} must give {} of {} rows to gather, not {}", group.rank(), group.size(),
         slots.count(group.rank()), rows, part.shape()[0]);
  }
  th::Tensor all = empty_with_rows(part, slots.each * group.size());
  if (all.size() == 0) return empty_with_rows(part, rows);
  slots.in_slots(all, group.rank()).call("copy_", dense(part));
  group.channel()
      .all_gather(all, all.call("narrow", 0, group.rank() * slots.each, slots.each))
      .wait();
  if (slots.are_full()) return all;
  std::vector<th::Tensor> parts(group.size());
  for (int rank = 0; rank < group.size(); ++rank) parts[rank] = slots.in_slots(all, rank);
  return th::call("cat", parts);
}

th::Tensor reduce_scatter_rows(const Group& group, const th::Tensor& tensor) {
  const th::Tensor whole = dense(tensor);
  const Slots slots{group, whole.shape().at(0)};
  th::Tensor all = whole;
  if (!slots.are_full()) {
    all = empty_with_rows(whole, slots.each * group.size()).call("zero_");
    for (int rank = 0; rank < group.size(); ++rank) {
      slots.in_slots(all, rank).call("copy_", slots.in_whole(whole, rank));
    }
  }
  const th::Tensor slot = empty_with_rows(whole, slots.each);
  if (all.size() > 0) group.channel().reduce_scatter(slot, all).wait();
  return slot.call("narrow", 0, 0, slots.count(group.rank()));
}

template <class Function, class Derivative>
th_tensor* differentiable(th_tensor* handle, Function function, Derivative derivative) {
  const th::Tensor input = th::Tensor::share(handle);
  return th::with_gradient(
             function(input), {input},
             [derivative](const th::Tensor& gradient) { return std::vector{derivative(gradient)}; })
      .release();
}

}  // namespace

GroupAdapter::GroupAdapter(const Group& group)
    : group_(group),
      abi_{sizeof(th_group),
           this,
           group.rank(),
           group.size(),
           th::callback<&GroupAdapter::sum>,
           th::callback<&GroupAdapter::sum_part>,
           th::callback<&GroupAdapter::gather>,
           th::callback<&GroupAdapter::pass_on>,
           th::callback<&GroupAdapter::receive>} {}

void GroupAdapter::sum(th_tensor* tensor, th_tensor** result) const {
  const auto summed = [this](const th::Tensor& term) { return all_reduce_sum(group_, term); };
  *result = differentiable(tensor, summed, summed);
}

void GroupAdapter::sum_part(th_tensor* whole, th_tensor** part) const {
  const int64_t rows = th::Tensor::share(whole).shape().at(0);
  *part = differentiable(
      whole, [this](const th::Tensor& term) { return reduce_scatter_rows(group_, term); },
      [this, rows](const th::Tensor& gradient) { return all_gather_rows(group_, gradient, rows); });
}

void GroupAdapter::gather(th_tensor* part, int64_t rows, th_tensor** whole) const {
  *whole = differentiable(
      part, [this, rows](const th::Tensor& own) { return all_gather_rows(group_, own, rows); },
      [this](const th::Tensor& gradient) { return reduce_scatter_rows(group_, gradient); });
}

void GroupAdapter::pass_on(th_tensor* tensor, int64_t rows) {
  const th::Tensor sent = dense(th::Tensor::share(tensor));
  const th::Tensor received = empty_with_rows(sent, rows);
  const int next = (group_.rank() + 1) % group_.size();
  const int previous = (group_.rank() + group_.size() - 1) % group_.size();
  arriving_.emplace_back(group_.channel().send_and_receive(sent, next, received, previous),
                         received);
}

void GroupAdapter::receive(th_tensor** received) {
  if (arriving_.empty()) fail("nothing was passed on, so there is nothing to receive");
  auto [work, tensor] = std::move(arriving_.front());
  arriving_.pop_front();
  work.wait();
  *received = tensor.release();
}

}  // namespace trainhost
