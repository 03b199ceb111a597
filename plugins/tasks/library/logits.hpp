// For a loss over logits, of which a batch may have more than fit in memory.
#pragma once

#include <trainhost/predictor.hpp>

namespace tasks {

// Some consecutive ones of a batch's labelled tokens.
struct LabelChunk {
  int64_t begin;
  int64_t size;

  // Its part of a tensor that has an element for each label.
  th::Tensor of(const th::Tensor& all) const { return all.call("narrow", 0, begin, size); }
};

// Give the loss of each chunk to th::Forward::add_loss.
std::vector<LabelChunk> label_chunks(const th::Forward& forward, const th::Predictor& model);

// [labels of the chunk, vocabulary]
th::Tensor log_softmax_of(const th::Forward& forward, LabelChunk chunk, double temperature);

// The log-probability of each label of the chunk, from the result of `log_softmax_of`.
th::Tensor at_labels(const th::Tensor& log_softmax, const th::Forward& forward, LabelChunk chunk);

// A column of the examples, at the tokens that have a label.
th::Tensor labelled_column(const th::Forward& forward, const char* name);

// Adds a column that has the next of `values` at each token with a label, and 0 elsewhere, so that
// sequences can still share their prompt. Returns the values that are left.
std::span<const float> add_labelled_column(th::Sequence& sequence, const char* name,
                                           std::span<const float> values);

}  // namespace tasks
