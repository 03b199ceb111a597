#pragma once

#include "host/generate/request.hpp"
#include "host/generate/sampling.hpp"

namespace trainhost {

// Which old row each new row continues, and with which token.
struct Extensions {
  std::vector<int32_t> parents;
  th::Tokens tokens;
};

// The search for one prompt's continuations. It starts with one row, and counts rows from its own
// first one.
class Strategy {
 public:
  Strategy() = default;
  Strategy(const Strategy&) = delete;
  Strategy& operator=(const Strategy&) = delete;
  virtual ~Strategy() = default;

  // The tokens that a row has after the prompt.
  virtual th::TokenSpan generated(size_t row) const = 0;
  // What it needs to know of the tokens that follow its rows.
  virtual TokenQuery query() const = 0;
  // Given the answer to that, returns the rows' successors; none once it is done.
  virtual Extensions extend(std::span<const Candidate> answer) = 0;
  virtual Hypotheses results() = 0;
};

// `limit` is the most tokens in a hypothesis, the end token included. It borrows the request.
std::unique_ptr<Strategy> make_strategy(const GenerationRequest& request, int32_t limit);

}  // namespace trainhost
