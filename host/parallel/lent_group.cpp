#include "host/parallel/lent_group.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

th::Tensor dense(const th::Tensor& tensor) { return tensor.call("detach").call("contiguous"); }

th::Tensor like(const th::Tensor& tensor, int64_t rows) {
  th::Shape shape = tensor.shape();
  shape.at(0) = rows;
  return uninitialized(shape, tensor.dtype());
}

th::Tensor sum_of(const Group& group, const th::Tensor& tensor) {
  th::Tensor result = dense(tensor).call("clone");
  group.all_reduce(result).wait();
  return result;
}

// The collectives take equal parts, so each rank's rows travel in a slot that fits the most.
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

th::Tensor gathered(const Group& group, const th::Tensor& part, int64_t rows) {
  const Slots slots{group, rows};
  if (part.shape().at(0) != slots.count(group.rank())) {
    fail("rank {} of {} must give {} of {} rows to gather, not {}", group.rank(), group.size(),
         slots.count(group.rank()), rows, part.shape()[0]);
  }
  th::Tensor all = like(part, slots.each * group.size());
  if (all.size() == 0) return like(part, rows);
  slots.in_slots(all, group.rank()).call("copy_", dense(part));
  group.channel()
      .all_gather(all, all.call("narrow", 0, group.rank() * slots.each, slots.each))
      .wait();
  if (slots.are_full()) return all;
  std::vector<th::Tensor> parts(group.size());
  for (int rank = 0; rank < group.size(); ++rank) parts[rank] = slots.in_slots(all, rank);
  return th::call("cat", parts);
}

th::Tensor part_of_sum(const Group& group, const th::Tensor& tensor) {
  const th::Tensor whole = dense(tensor);
  const Slots slots{group, whole.shape().at(0)};
  th::Tensor all = whole;
  if (!slots.are_full()) {
    all = like(whole, slots.each * group.size()).call("zero_");
    for (int rank = 0; rank < group.size(); ++rank) {
      slots.in_slots(all, rank).call("copy_", slots.in_whole(whole, rank));
    }
  }
  const th::Tensor slot = like(whole, slots.each);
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

LentGroup::LentGroup(const Group& group)
    : group_(group),
      abi_{sizeof(th_group),
           this,
           group.rank(),
           group.size(),
           th::callback<&LentGroup::sum>,
           th::callback<&LentGroup::sum_part>,
           th::callback<&LentGroup::gather>,
           th::callback<&LentGroup::pass_on>,
           th::callback<&LentGroup::receive>} {}

void LentGroup::sum(th_tensor* tensor, th_tensor** result) const {
  const auto summed = [this](const th::Tensor& term) { return sum_of(group_, term); };
  *result = differentiable(tensor, summed, summed);
}

void LentGroup::sum_part(th_tensor* whole, th_tensor** part) const {
  const int64_t rows = th::Tensor::share(whole).shape().at(0);
  *part = differentiable(
      whole, [this](const th::Tensor& term) { return part_of_sum(group_, term); },
      [this, rows](const th::Tensor& gradient) { return gathered(group_, gradient, rows); });
}

void LentGroup::gather(th_tensor* part, int64_t rows, th_tensor** whole) const {
  *whole = differentiable(
      part, [this, rows](const th::Tensor& own) { return gathered(group_, own, rows); },
      [this](const th::Tensor& gradient) { return part_of_sum(group_, gradient); });
}

void LentGroup::pass_on(th_tensor* tensor, int64_t rows) {
  const th::Tensor sent = dense(th::Tensor::share(tensor));
  const th::Tensor received = like(sent, rows);
  const int next = (group_.rank() + 1) % group_.size();
  const int previous = (group_.rank() + group_.size() - 1) % group_.size();
  arriving_.emplace_back(group_.channel().send_and_receive(sent, next, received, previous),
                         received);
}

void LentGroup::receive(th_tensor** received) {
  if (arriving_.empty()) fail("nothing was passed on, so there is nothing to receive");
  auto [work, tensor] = std::move(arriving_.front());
  arriving_.pop_front();
  work.wait();
  *received = tensor.release();
}

}  // namespace trainhost
