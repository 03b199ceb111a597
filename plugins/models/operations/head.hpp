// Chunked cross-entropy in ATen's operators: it holds the logits of only a few rows at a time.
// Under tensor parallelism, the head's parameters are this rank's shard of the vocabulary, and the
// other arguments are the same on every rank.
#pragma once

#include "models/operations/operations.hpp"
#include "models/operations/process_group.hpp"

namespace models {

at::Tensor chunked_log_probs(const at::Tensor& hidden, const Unembedding& head,
                             const at::Tensor& labels,
                             const std::optional<TensorParallel>& parallel = {});

at::Tensor chunked_loss(const at::Tensor& hidden, const Unembedding& head, const at::Tensor& labels,
                        double smoothing, const at::Tensor& weights,
                        const std::optional<TensorParallel>& parallel = {});

}  // namespace models
