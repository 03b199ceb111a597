#pragma once

#include "host/train/task.hpp"

namespace trainhost {

// One pass's worth of an update. Without a batch, the rank only keeps step with the others.
struct MicroBatch {
  const Task* task = nullptr;
  const Batch* batch = nullptr;
  // Of its summed loss.
  double scale = 0;
};

// Training passes as CUDA graphs, cached by shape and scale. A pass is recorded when it comes again
// in a later update: the first warms up the libraries, and those that never repeat cost nothing.
class Replays {
 public:
  // `pass` runs forward and backward, and returns the loss.
  Replays(const Parameters& parameters, std::function<th::Tensor(const MicroBatch&)> pass)
      : parameters_(parameters), pass_(std::move(pass)) {}

  // One update's passes. Returns their losses.
  std::vector<th::Tensor> run(std::span<const MicroBatch> batches);

 private:
  using Key = std::tuple<const Task*, double, std::string>;

  struct Recording {
    explicit Recording(const Batch& first) : batch(first) {}

    // The graph reads this batch's tensors, and writes this loss.
    Batch batch;
    th::Tensor loss;
    std::function<void()> replay;
    // The gradients that it writes, which autograd does not see when it is replayed.
    std::vector<th::Tensor> touched;
  };

  th::Tensor run_one(const MicroBatch& micro, const Key& key);
  Recording& record(const Key& key, const MicroBatch& micro);

  const Parameters& parameters_;
  std::function<th::Tensor(const MicroBatch&)> pass_;
  int64_t updates_ = 0;
  // The latest update that had each.
  std::map<Key, int64_t> last_seen_;
  std::map<Key, Recording> recordings_;
};

}  // namespace trainhost
