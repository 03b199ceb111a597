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

// The `count` likeliest tokens, likeliest first. Of equals, the lower id comes first.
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

// Independent lanes let compilers use SIMD without changing the order of a sum.
double total_of(std::span<const float> values) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> lanes{};
  for (; values.size() >= kLanes; values = values.subspan(kLanes)) {
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) lanes[i] += values[i];
  }
  return std::accumulate(lanes.begin(), lanes.end(),
                         std::accumulate(values.begin(), values.end(), 0.0));
}

constexpr size_t kSummedAtOnce = 256;

// The probability of the first 256 tokens, of the first 512, and so on.
std::vector<double> running_totals(std::span<const float> probs) {
  std::vector<double> totals;
  double total = 0;
  for (size_t first = 0; first < probs.size(); first += kSummedAtOnce) {
    totals.push_back(total +=
                     total_of(probs.subspan(first, std::min(kSummedAtOnce, probs.size() - first))));
  }
  return totals;
}

// The token at which the cumulative probability, in the order of the ids, passes `unit`.
int32_t sample_among_all(std::span<const float> probs, double unit) {
  const std::vector<double> totals = running_totals(probs);
  const double goal = unit * totals.back();
  const size_t run = std::upper_bound(totals.begin(), totals.end() - 1, goal) - totals.begin();
  double total = run == 0 ? 0 : totals[run - 1];
  // If rounding leaves the goal unreached, the last token that is possible at all is taken.
  size_t chosen = run * kSummedAtOnce;
  const size_t end = std::min(chosen + kSummedAtOnce, probs.size());
  for (size_t token = chosen; token < end && total <= goal; ++token) {
    if (probs[token] > 0) chosen = token;
    total += probs[token];
  }
  return static_cast<int32_t>(chosen);
}

int32_t sample_among_likeliest(std::span<const float> probs, const th_decoding& decoding,
                               double unit) {
  std::vector<int32_t> tokens;
  std::vector<double> mass;
  const auto take = [&](size_t count) {
    find_likeliest(probs, count, tokens);
    mass.resize(tokens.size());
    std::transform_inclusive_scan(tokens.begin(), tokens.end(), mass.begin(), std::plus{},
                                  [&](int32_t token) { return double{probs[token]}; });
  };
  take(decoding.top_k > 0 ? decoding.top_k : 64);
  double total = decoding.top_k > 0 ? mass.back() : running_totals(probs).back();
  if (has_top_p(decoding)) {
    // A few tokens usually reach top_p, so the whole vocabulary is rarely sorted.
    while (mass.back() < decoding.top_p * total && tokens.size() < probs.size())
      take(8 * tokens.size());
    total = *std::lower_bound(mass.begin(), mass.end() - 1, decoding.top_p * total);
  }
  return tokens[std::upper_bound(mass.begin(), mass.end() - 1, unit * total) - mass.begin()];
}

}  // namespace

std::vector<Candidate> choose_on_cpu(const th::Tensor& log_probs, const TokenQuery& query,
                                     const th_decoding& decoding) {
  const th::Shape shape = log_probs.shape();
  const auto row_of = [&](const th::Tensor& rows, int64_t row) {
    return rows.elements<float>().subspan(row * shape[1], shape[1]);
  };
  std::vector<Candidate> answer;
  std::vector<int32_t> tokens;
  const auto add_likeliest = [&](std::span<const float> row, size_t count) {
    find_likeliest(row, count, tokens);
    for (const int32_t token : tokens) answer.push_back({token, row[token]});
  };
  if (query.likeliest > 0) {
    for (int64_t row = 0; row < shape[0]; ++row)
      add_likeliest(row_of(log_probs, row), query.likeliest);
  } else if (decoding.temperature <= 0) {
    for (const TokenQuery::Draw& draw : query.draws) add_likeliest(row_of(log_probs, draw.row), 1);
  } else {
    const th::Tensor probs = with_temperature(log_probs, decoding).call("softmax.int", 1);
    for (const auto& [row, unit] : query.draws) {
      const int32_t token = decoding.top_k > 0 || has_top_p(decoding)
                                ? sample_among_likeliest(row_of(probs, row), decoding, unit)
                                : sample_among_all(row_of(probs, row), unit);
      answer.push_back({token, row_of(log_probs, row)[token]});
    }
  }
  return answer;
}

}  // namespace trainhost
