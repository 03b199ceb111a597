#include "host/generate/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace trainhost {
namespace {

constexpr size_t kRun = 32;

// With a fixed length and no early exit, compilers turn it into SIMD.
bool any_above(const float* run, float bar) {
  int32_t found = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < kRun; ++i) found |= run[i] > bar ? -1 : 0;
  return found != 0;
}

}  // namespace

void find_likeliest(std::span<const float> log_probs, size_t count, std::vector<int32_t>& tokens) {
  const auto is_likelier = [&](int32_t one, int32_t other) {
    return log_probs[one] > log_probs[other] || (log_probs[one] == log_probs[other] && one < other);
  };
  // A heap with the least likely on top, which most tokens need only one comparison with.
  tokens.resize(std::min(count, log_probs.size()));
  std::iota(tokens.begin(), tokens.end(), 0);
  std::ranges::make_heap(tokens, is_likelier);
  float bar = log_probs[tokens.front()];
  for (size_t first = tokens.size(); first < log_probs.size(); first += kRun) {
    const size_t end = std::min(first + kRun, log_probs.size());
    if (end - first == kRun && !any_above(&log_probs[first], bar)) continue;
    for (size_t token = first; token < end; ++token) {
      if (log_probs[token] <= bar) continue;
      std::ranges::pop_heap(tokens, is_likelier);
      tokens.back() = static_cast<int32_t>(token);
      std::ranges::push_heap(tokens, is_likelier);
      bar = log_probs[tokens.front()];
    }
  }
  std::ranges::sort_heap(tokens, is_likelier);
}

int32_t choose_token(std::span<const float> log_probs, const th_decoding& decoding, double draw) {
  std::vector<int32_t> tokens;
  find_likeliest(log_probs, 1, tokens);
  if (decoding.temperature <= 0) return tokens[0];
  const float highest = log_probs[tokens[0]];

  const bool has_top_p = decoding.top_p > 0 && decoding.top_p < 1;
  if (decoding.top_k > 0 || has_top_p) {
    find_likeliest(log_probs, decoding.top_k > 0 ? decoding.top_k : log_probs.size(), tokens);
  } else {
    tokens.resize(log_probs.size());
    std::iota(tokens.begin(), tokens.end(), 0);
  }
  std::vector<double> mass(tokens.size());
  double total = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    total += std::exp(static_cast<float>((log_probs[tokens[i]] - highest) / decoding.temperature));
    mass[i] = total;
  }
  if (has_top_p) total = *std::ranges::lower_bound(mass, decoding.top_p * total);
  const size_t chosen = std::ranges::upper_bound(mass, draw * total) - mass.begin();
  return tokens[std::min(chosen, tokens.size() - 1)];
}

}  // namespace trainhost
