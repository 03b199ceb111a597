#include "host/generate/logits_processors.hpp"

#include <cmath>
#include <set>

namespace trainhost {
namespace {

bool ends_with_tokens(th::TokenSpan tokens, th::TokenSpan end) {
  return tokens.size() >= end.size() && std::ranges::equal(tokens.last(end.size()), end);
}

void forbid(th::TokenSpan tokens, std::span<float> scores) {
  for (const int32_t token : tokens) scores[token] = -INFINITY;
}

void force(th::TokenSpan tokens, std::span<float> scores) {
  if (tokens.empty()) return;
  std::ranges::fill(scores, -INFINITY);
  for (const int32_t token : tokens) scores[token] = 0;
}

void penalize_repetition(th::TokenSpan tokens, float penalty, std::span<float> scores) {
  for (const int32_t token : std::set(tokens.begin(), tokens.end())) {
    scores[token] = scores[token] < 0 ? scores[token] * penalty : scores[token] / penalty;
  }
}

void forbid_repeated_ngrams(th::TokenSpan tokens, size_t size, std::span<float> scores) {
  for (size_t start = 0; start + size <= tokens.size(); ++start) {
    const th::TokenSpan ngram = tokens.subspan(start, size);
    if (ends_with_tokens(tokens, ngram.first(size - 1))) forbid(ngram.last(1), scores);
  }
}

}  // namespace

bool has_logits_processors(const GenerationConfig& config) {
  return !config.sequence_bias.empty() || !config.begin_suppress_tokens.empty() ||
         !config.forced_bos.empty() || !config.forced_eos.empty() ||
         config.repetition_penalty != 1 || config.no_repeat_ngram_size > 0 ||
         config.min_length > 0 || config.min_new_tokens > 0;
}

void process_logits(const GenerationConfig& config, const DecodedRow& row,
                    std::span<float> scores) {
  const auto length = std::ssize(row.tokens);
  const auto added = length - static_cast<int64_t>(row.prompt_length);
  for (const auto& [sequence, value] : config.sequence_bias) {
    const th::TokenSpan before = std::span(sequence).first(sequence.size() - 1);
    if (ends_with_tokens(row.tokens, before)) scores[sequence.back()] += value;
  }
  if (config.repetition_penalty != 1) {
    penalize_repetition(row.tokens, config.repetition_penalty, scores);
  }
  if (config.no_repeat_ngram_size > 0) {
    forbid_repeated_ngrams(row.tokens, config.no_repeat_ngram_size, scores);
  }
  if (config.min_new_tokens > 0 ? added < config.min_new_tokens : length < config.min_length) {
    forbid(config.end_tokens, scores);
  }
  const bool forces_first = row.prompt_length == 1 && !config.forced_bos.empty();
  if (added == (forces_first ? 1 : 0)) forbid(config.begin_suppress_tokens, scores);
  if (length == 1) force(config.forced_bos, scores);
  if (added + 1 == row.max_tokens) force(config.forced_eos, scores);
}

}  // namespace trainhost
