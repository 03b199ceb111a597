#pragma once

#include "host/task/task.hpp"

namespace trainhost {

// The examples of one forward and backward pass. An empty one, without a batch, only makes the rank
// call the same collectives as the others.
struct MicroBatch {
  const Task* task = nullptr;
  const Batch* batch = nullptr;
  // The factor for its summed loss.
  double scale = 0;
  // For a task's own loss.
  int64_t step = 0;
  LossMeasures* measures = nullptr;
};

// Captures a CUDA graph when a micro-batch's shape and scale occur again in a later update, and
// replays it from then on. The first run warms up the libraries, and a shape that never repeats
// costs nothing. If the model allows, batches are padded to a few shapes, and the scale is moved
// into a tensor, so that most passes are replayed.
class CudaGraphCache {
 public:
  // `pass` runs forward and backward, and returns the loss.
  CudaGraphCache(const Predictor& predictor, std::function<th::Tensor(const MicroBatch&)> pass)
      : parameters_(predictor.parameters()),
        pads_(predictor.model().has_feature(TH_MODEL_REPLAYS_PADDED)),
        pass_(std::move(pass)) {}

  // Runs one update's micro-batches, and returns their losses.
  std::vector<th::Tensor> run(std::span<const MicroBatch> batches);

 private:
  using Key = std::tuple<const Task*, double, std::string>;

  struct Graph {
    explicit Graph(const Batch& first) : batch(first) {}

    // The graph reads this batch's tensors, and writes this loss.
    Batch batch;
    th::Tensor loss;
    std::function<void()> replay;
    // The gradients that it writes, which autograd does not see when it is replayed.
    std::vector<th::Tensor> touched;
  };

  // Appends the micro-batch's key to `seen`.
  th::Tensor run_one(const MicroBatch& micro, std::vector<Key>& seen);
  Graph& capture(const Key& key, const MicroBatch& micro);

  const Parameters& parameters_;
  bool pads_;
  std::function<th::Tensor(const MicroBatch&)> pass_;
  int64_t updates_ = 0;
  // The latest update in which each key occurred.
  std::map<Key, int64_t> last_seen_;
  std::map<Key, Graph> graphs_;
};

}  // namespace trainhost
