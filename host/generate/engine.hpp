#pragma once

#include <cmath>

#include "host/generate/decode_batch.hpp"
#include "host/generate/search.hpp"
#include "host/model/predictor.hpp"

namespace trainhost {

// Generates with continuous batching: requests join the batch, in order, as others leave it. A
// request's result does not depend on the others. Ranks that share a model submit the same
// requests.
//
// A request joins only if the KV cache has room for the most that it can need, so none is ever
// evicted, and the batches depend on the settings alone.
class Engine {
 public:
  explicit Engine(const Predictor& predictor, size_t max_requests = SIZE_MAX);

  void submit(GenerationRequest request);
  // Runs the model once: for new prompts, or for one more token of every row. If that fails, all
  // requests are cancelled.
  void step();
  // Steps until every request is done.
  void run();
  // The requests that have not joined the batch yet.
  size_t waiting() const { return waiting_.size(); }

 private:
  // How many of the waiting requests should join now.
  size_t admissible() const;
  void admit(size_t count);
  void advance();
  void cancel_all();
  // The logits are those of the running searches from this one on.
  void extend_from(size_t first, const th::Tensor& logits);
  void check_room_for(const Search& search) const;

  const th_model_info& model_;
  size_t max_requests_;
  std::optional<double> cache_mb_;
  // The KV cache for all requests. Unless the user has set it, one alone may take what is
  // available.
  double shared_bytes_;
  double available_bytes_ = INFINITY;
  double bytes_per_token_;
  DecodeBatch batch_;
  std::deque<std::unique_ptr<Search>> waiting_;
  // In the order of their rows. One that is done keeps its rows until the next `advance`.
  std::vector<std::unique_ptr<Search>> running_;
};

}  // namespace trainhost
