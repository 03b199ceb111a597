// Self-training's replay buffer: pairs that passed their tests, kept to be trained on again.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <trainhost/random.hpp>
#include <unordered_set>

namespace tasks {

// Two texts by the names of their sides: two languages, or a prompt and a language.
using Pair = std::map<std::string, std::string>;
using Sides = std::set<std::string>;

// Holds one cache for each two sides. The const methods only describe changes, as JSON, and
// `commit` applies them, so that all ranks make the same changes in the same order.
class PairCaches {
 public:
  struct Sample {
    const Pair& pair;
    // The change that removes this pair from its cache.
    std::string removal;
  };

  // A cache that is over its capacity loses its oldest pairs.
  explicit PairCaches(size_t capacity) : capacity_(capacity) {}

  void open(const Sides& sides) { caches_.try_emplace(sides); }
  // Adds the pairs in a file of JSON lines, and returns how many lines had none for an open cache.
  size_t read(const std::string& path);

  bool empty() const;
  size_t size(const Sides& sides) const { return caches_.at(sides).pairs.size(); }
  bool contains(const Pair& pair) const;
  Sample sample(const Sides& sides, th::Random& random) const;

  // The pair as a JSON object on one line. Passing this to `commit` adds the pair.
  static std::string line(const Pair& pair, std::string_view id, int64_t step);
  void commit(std::span<const std::string_view> changes);

  std::string save() const;
  void load(std::string_view state);

 private:
  struct Cache {
    // The oldest first, and none twice.
    std::deque<Pair> pairs;
    std::unordered_set<uint64_t> fingerprints;
  };

  void add(Pair pair);

  size_t capacity_;
  std::map<Sides, Cache> caches_;
};

}  // namespace tasks
