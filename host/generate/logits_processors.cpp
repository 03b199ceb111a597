#include "host/generate/logits_processors.hpp"

#include <cmath>
#include <set>

namespace trainhost {
namespace {

bool ends_with_tokens(th::TokenSpan tokens, th::TokenSpan end) {
  return tokens.size() >= end.size() && std::ranges::equal(tokens.last(end.size()), end);
}

}  // namespace

bool has_logits_processors(const GenerationConfig& config) {
  return !config.sequence_bias.empty() || !config.begin_suppress_tokens.empty() ||
         !config.forced_bos.empty() || !config.forced_eos.empty() ||
         config.repetition_penalty != 1 || config.no_repeat_ngram_size > 0 ||
         config.min_length > 0 || config.min_new_tokens > 0;
}

void LogitEdits::add_bias(int32_t token, float value) {
  biased_.push_back(index_of(token));
  biases_.push_back(value);
}

void LogitEdits::forbid(th::TokenSpan tokens) {
  for (const int32_t token : tokens) add_bias(token, -INFINITY);
}

bool LogitEdits::forbids_all(size_t first_bias) const {
  if (std::cmp_less(biases_.size() - first_bias, vocab_size_)) return false;
  std::set<int64_t> forbidden;
  for (size_t i = first_bias; i < biases_.size(); ++i) {
    if (biases_[i] == -INFINITY) forbidden.insert(biased_[i]);
  }
  return std::ssize(forbidden) == vocab_size_;
}

void LogitEdits::add_row(const Example& prompt, th::TokenSpan generated) {
  th::Tokens tokens = prompt.sequences.back().tokens;
  const bool forces_first = tokens.size() == 1 && !config_.forced_bos.empty();
  tokens.insert(tokens.end(), generated.begin(), generated.end());
  const int64_t added = std::ssize(generated);
  const size_t first_bias = biases_.size();

  for (const auto& [sequence, value] : config_.sequence_bias) {
    const th::TokenSpan before = std::span(sequence).first(sequence.size() - 1);
    if (ends_with_tokens(tokens, before)) add_bias(sequence.back(), value);
  }
  if (config_.repetition_penalty != 1) {
    for (const int32_t token : tokens) penalized_.push_back(index_of(token));
  }
  const size_t size = config_.no_repeat_ngram_size;
  for (size_t start = 0; size > 0 && start + size <= tokens.size(); ++start) {
    const th::TokenSpan ngram = std::span(tokens).subspan(start, size);
    if (ends_with_tokens(tokens, ngram.first(size - 1))) forbid(ngram.last(1));
  }
  if (config_.min_new_tokens > 0 ? added < config_.min_new_tokens
                                 : std::ssize(tokens) < config_.min_length) {
    forbid(config_.end_tokens);
  }
  if (added == (forces_first ? 1 : 0)) forbid(config_.begin_suppress_tokens);

  th::TokenSpan forced;
  if (forbids_all(first_bias)) forced = config_.end_tokens;
  if (forces_first && added == 0) forced = config_.forced_bos;
  if (added + 1 == prompt.max_tokens && !config_.forced_eos.empty()) forced = config_.forced_eos;
  if (!forced.empty()) forced_rows_.push_back(row_);
  for (const int32_t token : forced) forced_.push_back(index_of(token));
  ++row_;
}

void LogitEdits::apply(const th::Tensor& scores) const {
  const th::Tensor flat = scores.call("view", th::Shape{-1});
  if (!biased_.empty())
    flat.call("index_add_", 0, th::Tensor::of(biased_), th::Tensor::of(biases_));
  if (!penalized_.empty()) {
    // A token that has occurred twice is written twice, with the same value.
    const th::Tensor indices = th::Tensor::of(penalized_);
    const th::Tensor seen = flat.call("index_select", 0, indices);
    flat.call("index_copy_", 0, indices,
              th::call("where.self", seen.call("lt.Scalar", 0),
                       seen.call("mul.Scalar", config_.repetition_penalty),
                       seen.call("div.Scalar", config_.repetition_penalty)));
  }
  if (forced_.empty()) return;
  scores.call("index_fill_.int_Scalar", 0, th::Tensor::of(forced_rows_), -INFINITY);
  flat.call("index_fill_.int_Scalar", 0, th::Tensor::of(forced_), 0);
}

}  // namespace trainhost
