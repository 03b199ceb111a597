#pragma once

#include "host/model/parameters.hpp"

namespace trainhost {

// Sums the ranks' gradients while the backward pass is still running. Every rank starts the same
// reductions in the same order, whatever its own passes have touched.
class Gradients {
 public:
  // Gives them their memory.
  explicit Gradients(Parameters& parameters);

  // No gradient flows below this one.
  int32_t first_trained_block() const { return first_trained_block_; }

  // Around a block's backward pass. With `is_last_pass`, nothing more will come for it.
  void before(int32_t block);
  void after(int32_t block, bool is_last_pass);
  // Ends all sums, and returns this rank's term of their squared norm.
  th::Tensor finish();
  void clear() const;

 private:
  void reduce(const Bucket& bucket);
  void reduce_kept_from(int32_t block);

  const Parameters& parameters_;
  int32_t first_trained_block_ = INT32_MAX;
  std::vector<const Bucket*> trained_;
  // Those whose whole gradients are kept through the step, in the order in which they are ready.
  std::vector<const Bucket*> kept_;
  size_t reduced_ = 0;
  // One at a time, which bounds the memory in flight.
  Work reducing_;
  const Bucket* being_reduced_ = nullptr;
};

}  // namespace trainhost
