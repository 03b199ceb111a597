#pragma once

#include <trainhost/predictor.hpp>

#include "host/model/generation_config.hpp"

namespace trainhost {

// Which old row each new row continues, and with which token.
struct Extensions {
  std::vector<int32_t> parents;
  th::Tokens tokens;
};

// Sees a hypothesis each time that it grows, and says whether it ends there. It may be empty. For
// several prompts it is called from many threads.
using StopCondition = std::function<bool(th::TokenSpan generated)>;

// The search for one prompt's continuations, among the rows of a batch.
class Strategy {
 public:
  // One row of log-probabilities over the vocabulary.
  using Row = std::span<const float>;

  Strategy() = default;
  Strategy(const Strategy&) = delete;
  Strategy& operator=(const Strategy&) = delete;
  virtual ~Strategy() = default;

  // Given what follows each of its live rows, returns their successors; none once it is done.
  // Parents count from its own first row.
  virtual Extensions extend(std::span<const Row> rows) = 0;
  virtual std::vector<th::Hypothesis> results() = 0;
};

// `limit` is the most tokens in a hypothesis, the end token included. It borrows `config`
// and `stops`. A beam's length also counts `forced` tokens of the prompt.
std::unique_ptr<Strategy> make_strategy(const th_decoding& decoding, const GenerationConfig& config,
                                        const StopCondition& stops, int32_t limit, uint64_t key,
                                        size_t forced = 0);

}  // namespace trainhost
