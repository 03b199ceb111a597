#pragma once

#include <deque>

#include "host/data/corpus.hpp"

namespace trainhost {

// Chooses each step's records for one task and direction. Every corpus is read in epochs, each in
// an order of its own; several are blended in exact proportion rather than at random.
class Sampler {
 public:
  struct Source {
    std::string name;
    std::shared_ptr<const Corpus> corpus;
    Json weight;  // Knots.
  };

  struct Rules {
    int64_t max_records = INT64_MAX;
    int64_t max_tokens = INT64_MAX;
    bool group_by_length = false;
    Json temperature = 1.0;  // Knots.
  };

  // The `position`th record that was ever drawn from a source.
  struct Pick {
    size_t source;
    uint64_t position;
    int64_t tokens;
  };

  struct State {
    // For each source: how many records were drawn, and how many it is owed by its weight.
    std::vector<uint64_t> positions;
    std::vector<double> credits;
    // Drawn but not yet served: loose, and cut into batches.
    std::deque<Pick> held;
    std::deque<std::vector<Pick>> batches;
  };

  Sampler(std::vector<Source> sources, Rules rules, uint64_t key);

  const std::vector<Source>& sources() const { return sources_; }
  State initial_state() const;

  // Returns the batch for `step`, and moves `state` past it.
  std::vector<Pick> next(State& state, int64_t step) const;
  Record read(const Pick& pick) const;

  Json save(const State& state) const;
  // If the batch size has changed, what was cut but not yet served is cut again.
  State load(const Json& saved) const;

 private:
  std::pair<uint64_t, uint64_t> index_and_epoch_key(size_t source, uint64_t position) const;
  std::vector<double> shares_at(int64_t step) const;
  Pick take(State& state, std::span<const double> shares) const;
  bool fits(size_t records, int64_t tokens) const;
  void cut_pool(State& state, int64_t step) const;
  Json limits() const { return {rules_.max_records, rules_.max_tokens, rules_.group_by_length}; }

  std::vector<Source> sources_;
  Rules rules_;
  uint64_t key_;
};

}  // namespace trainhost
