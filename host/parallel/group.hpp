#pragma once

#include "host/support/json.hpp"
#include "host/tensor/collectives.hpp"

namespace trainhost {

// Ranks that communicate. All must make the same calls in the same order. By default it is this
// rank alone, for which nothing is sent.
class Group {
 public:
  Group() = default;
  Group(int rank, int size, const Channel* channel) : rank_(rank), size_(size), channel_(channel) {}

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_first() const { return rank_ == 0; }
  // For a group of several.
  const Channel& channel() const { return *channel_; }

  Work all_reduce(const th::Tensor& tensor, Reduction reduction = Reduction::kSum) const;

  // The rest are for groups on the CPU.

  std::vector<double> reduced(std::vector<double> values, Reduction reduction) const;
  void barrier() const { reduced({0}, Reduction::kSum); }
  // Every rank's value, in order.
  std::vector<Json> exchange(Json own) const;
  // The same for what `make` returns. If it is interrupted on one rank, all are.
  std::vector<Json> exchange_made(const std::function<Json()>& make) const;
  // The same where only the first rank makes a value.
  Json from_first(const std::function<Json()>& make) const;

 private:
  int rank_ = 0;
  int size_ = 1;
  const Channel* channel_ = nullptr;
};

}  // namespace trainhost
