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
    Knots weight;
  };

  struct Rules {
    int64_t max_records = INT64_MAX;
    int64_t max_tokens = INT64_MAX;
    bool group_by_length = false;
    Knots temperature = 1.0;
  };

  // The `position`th record that was ever drawn from a source.
  struct Sample {
    size_t source;
    uint64_t position;
    int64_t tokens;
  };

  struct State {
    // For each source: how many records were drawn, and how many it is owed by its weight.
    std::vector<uint64_t> positions;
    std::vector<double> credits;
    // Drawn but not yet served: single samples, and those that are grouped into batches already.
    std::deque<Sample> pending;
    std::deque<std::vector<Sample>> batches;
  };

  Sampler(std::vector<Source> sources, Rules rules, uint64_t key);

  const std::vector<Source>& sources() const { return sources_; }
  State initial_state() const;

  // Returns the batch for `step`, and moves `state` past it.
  std::vector<Sample> next(State& state, int64_t step) const;
  Record read(const Sample& sample) const;

  Json save(const State& state) const;
  // If the batch size has changed, the batches that were not yet served are grouped again.
  State load(const Json& saved) const;

 private:
  std::pair<uint64_t, uint64_t> index_and_epoch_key(size_t source, uint64_t position) const;
  std::vector<double> probabilities_at(int64_t step) const;
  Sample take(State& state, std::span<const double> probabilities) const;
  bool fits(size_t records, int64_t tokens) const;
  void batch_by_length(State& state, int64_t step) const;
  Json limits() const { return {rules_.max_records, rules_.max_tokens, rules_.group_by_length}; }

  std::vector<Source> sources_;
  Rules rules_;
  uint64_t key_;
};

}  // namespace trainhost
