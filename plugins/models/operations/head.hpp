// The head in ATen's operators, with the logits of only a few rows at a time. With a division, the
// head's parameters are this rank's part of the vocabulary; all else is the same on every rank.
#pragma once

#include "models/operations/operations.hpp"
#include "models/operations/ranks.hpp"

namespace models {

at::Tensor chunked_log_probs(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
                             const std::optional<Division>& division = {});

at::Tensor chunked_loss(const at::Tensor& hidden, const Affine& head, const at::Tensor& labels,
                        double smoothing, double scale,
                        const std::optional<Division>& division = {});

}  // namespace models
