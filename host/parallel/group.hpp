#pragma once

#include "host/support/json.hpp"
#include "host/tensor/collectives.hpp"

namespace trainhost {

// A process group. All its ranks must make the same calls in the same order. By default it is this
// rank alone, for which nothing is sent.
class Group {
 public:
  Group() = default;
  Group(int rank, int size, const Channel* channel) : rank_(rank), size_(size), channel_(channel) {}

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_first() const { return rank_ == 0; }
  // Only a group of several ranks has a channel.
  const Channel& channel() const { return *channel_; }

  Work all_reduce(const th::Tensor& tensor, Reduction reduction = Reduction::kSum) const;

  // The rest are for groups on the CPU.

  std::vector<double> all_reduce_values(std::vector<double> values, Reduction reduction) const;
  // For each flag, whether any rank has set it.
  template <size_t Count>
  std::array<bool, Count> any(std::array<bool, Count> flags) const {
    std::ranges::copy(all_reduce_values({flags.begin(), flags.end()}, Reduction::kMax),
                      flags.begin());
    return flags;
  }
  void barrier() const { all_reduce_values({0}, Reduction::kSum); }
  // Every rank's value, in order.
  std::vector<Json> all_gather(Json own) const;
  // All-gathers what `make` returns. If `make` is interrupted on one rank, all ranks are.
  std::vector<Json> all_gather_result(const std::function<Json()>& make) const;
  // Runs `make` on the first rank, and gives its result, or its interruption, to all ranks.
  Json broadcast_result(const std::function<Json()>& make) const;

 private:
  int rank_ = 0;
  int size_ = 1;
  const Channel* channel_ = nullptr;
};

}  // namespace trainhost
