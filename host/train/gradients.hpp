#pragma once

#include "host/model/model_output.hpp"
#include "host/model/parameters.hpp"
#include "host/support/metrics.hpp"

namespace trainhost {

// This rank's losses in one update, still on the device.
struct Losses {
  struct OfMicroBatch {
    // The index of its task batch.
    size_t batch;
    // The factor that `value` includes.
    double scale;
    // Absent where this rank does not compute the loss.
    th::Tensor value{};
  };

  // For each task batch. They have the same names on all ranks.
  std::vector<LossMeasures> measures{};
  std::vector<OfMicroBatch> micro_batches{};
};

// What an update's backward passes gave, over all ranks and without the loss scale.
struct UpdateSums {
  // For each task batch.
  std::vector<double> losses;
  double gradient_norm = 0;
  // For each task batch: what its loss has measured.
  std::vector<std::map<std::string, Mean>> measures{};

  bool are_losses_finite() const {
    return std::ranges::all_of(losses, [](double loss) { return std::isfinite(loss); });
  }
};

// The same before it has been read, so with no wait for the device.
struct PendingSums {
  Losses losses;
  double loss_scale;
  // For each parameter: whether any rank has a gradient for it.
  std::vector<bool> touched;
  // TH_F64 on the device: this rank's losses, its measures, then its term of the squared norm.
  th::Tensor own;
  std::function<std::vector<double>()> download_own;
};

// The factor that clips gradients of this norm to `max_norm`, where 0 is no limit.
double clip_scale(double norm, double max_norm);

// Accumulates gradients over micro-batches, and all-reduces them bucket by bucket while the
// backward pass is still running. Every rank starts the same reductions in the same order,
// whichever parameters its own micro-batches have touched.
class Gradients {
 public:
  // Allocates the gradients.
  explicit Gradients(Parameters& parameters);

  // No gradient flows below this block.
  int32_t first_trained_block() const { return first_trained_block_; }

  void before_backward(int32_t block);
  void after_backward(int32_t block, bool is_last_micro_batch);
  // Finishes all reductions.
  PendingSums reduce(Losses losses, double loss_scale);
  // On the device: clip_scale over the loss scale. It is NaN if any rank has a loss or a gradient
  // that is not finite.
  th::Tensor device_scale(const PendingSums& pending, double max_norm) const;
  // The one place in an update that waits for the device.
  UpdateSums read(const PendingSums& pending) const;
  // `is_master_zeroed` says that the optimizer has zeroed the gradients which it was given.
  void zero(bool is_master_zeroed = false) const;

 private:
  void take_kept_from(int32_t block, std::vector<const Bucket*>& ready);
  void start_reducing(std::vector<const Bucket*> buckets);
  // Returns this rank's term of the squared norm.
  th::Tensor finish_reducing();

  const Parameters& parameters_;
  int32_t first_trained_block_ = INT32_MAX;
  std::vector<const Bucket*> trained_;
  // The buckets whose whole gradients stay in memory through the step, in the order in which they
  // become ready.
  std::vector<const Bucket*> kept_;
  size_t reduced_ = 0;
  // The reductions of one block run while the next block computes. Having no more in flight bounds
  // their memory.
  Work reducing_;
  std::vector<const Bucket*> being_reduced_;
};

}  // namespace trainhost
