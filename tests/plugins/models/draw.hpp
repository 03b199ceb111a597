// Random inputs for the tests of operations.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>

#include <trainhost/random.hpp>

#include "models/operations/operations.hpp"

#include "catch.hpp"

namespace models {

using Tensors = std::vector<at::Tensor>;

// Seeded inputs.
class Draw {
 public:
  explicit Draw(uint64_t seed) : random_(seed), generator_(at::detail::createCPUGenerator(seed)) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_.below(high - low + 1));
  }
  bool coin() { return random_.chance(0.5); }

  // 1, something small, or anything up to `most`.
  int64_t size(int64_t most) {
    const int64_t kind = between(0, 5);
    if (kind == 0) return 1;
    return between(2, kind < 3 ? std::min<int64_t>(most, 20) : most);
  }

  at::Tensor normal(at::IntArrayRef shape) { return at::randn(shape, generator_); }
  at::Tensor normal_or_none(at::IntArrayRef shape) { return coin() ? normal(shape) : at::Tensor(); }
  at::Tensor indices(int64_t count, int64_t limit) {
    return at::randint(limit, {count}, generator_);
  }

  Dropout dropout(int64_t tokens, double rate) {
    Dropout made{.rate = rate, .seeds = std::vector<uint32_t>(tokens)};
    for (uint32_t& seed : made.seeds) seed = static_cast<uint32_t>(random_.bits());
    return made;
  }
  Dropout dropout_or_none(int64_t tokens) { return coin() ? dropout(tokens, 0.3) : Dropout(); }

 private:
  th::Random random_;
  at::Generator generator_;
};

template <class Body>
void for_seeds(uint64_t count, const Body& body) {
  for (uint64_t seed = 1; seed <= count; ++seed) {
    CAPTURE(seed);
    Draw draw(seed);
    body(draw);
  }
}

inline Heads draw_heads(Draw& draw) {
  const int64_t kv_count = draw.between(1, 2);
  return {kv_count * draw.between(1, 3), kv_count, draw.size(80)};
}

inline ScoreSpec draw_scores(Draw& draw, bool causal) {
  return {.scale = draw.coin() ? std::optional(0.2) : std::nullopt,
          .soft_cap = draw.coin() ? 1.5 : 0,
          .window = causal && draw.between(0, 2) > 0 ? draw.size(150) : 0};
}

inline at::Tensor draw_position_bias(Draw& draw, const Heads& heads) {
  return draw.normal_or_none({heads.count, 2 * draw.size(60) + 1});
}

}  // namespace models
