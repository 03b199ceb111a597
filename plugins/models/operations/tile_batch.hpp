// Attention that materialises its weights, for the cases that no flash kernel covers, such as our
// dropout masks, a soft cap or a position bias. Small tiles are padded into one batch and large
// ones are split, so that a GPU has enough work and memory is still linear in the sequence length.
#pragma once

#include "models/operations/flash.hpp"

namespace models {

// A rectangle of the attention matrix.
struct Tile {
  TokenRange queries;
  TokenRange keys;
  // In a causal tile, the last query sees all the keys, and each earlier query sees one fewer.
  bool causal;
  // The indices of the first query and of the first key in their sequences.
  int64_t query_index;
  int64_t key_index;
  // For dropout: the length of the keys' sequence.
  int64_t sequence_length;

  // Whether the window hides any of the keys from any of the queries.
  bool is_cut_by(const ScoreSpec& spec) const {
    return spec.first_key(query_index + queries.count - 1) > key_index;
  }
};

double score_scale(const Heads& heads, const ScoreSpec& spec);

// The columns of the position bias, for keys' indices minus their queries'.
at::Tensor bias_columns(const Scoring& scoring, const at::Tensor& distances);

// A padded batch of tiles with consecutive queries. Its inputs cover all tokens, and have one KV
// head for each query head.
class TileBatch {
 public:
  // It leaves out what is beyond the window, so that every query of a batch sees a key.
  static std::vector<std::vector<Tile>> plan(const std::vector<Tile>& tiles, const Heads& heads,
                                             const ScoreSpec& spec, at::Device device);

  TileBatch(const std::vector<Tile>& tiles, const Heads& heads, const Scoring& scoring,
            const Dropout& dropout, const Qkv& inputs);

  TokenRange queries() const { return range_; }

  // The output for the tokens in `queries()`.
  AttentionOutput attend() const;
  // Adds the gradients to `sums`, and to `bias_sum` if it is defined. `whole` is as in
  // FlashAttention::attend_backward.
  void attend_backward(const AttentionOutput& whole, const at::Tensor& grad_output, const Qkv& sums,
                       const at::Tensor& bias_sum) const;

 private:
  // [tokens, heads, ...] as [tiles, heads, slots, ...]
  at::Tensor padded(const at::Tensor& tensor, const at::Tensor& rows) const;
  at::Tensor unpadded(const at::Tensor& by_query) const;
  at::Tensor dropped(const at::Tensor& weights) const;

  int64_t tile_count_;
  TokenRange range_;
  double score_scale_;
  double dropout_scale_;
  // The token in each slot, and the slots of queries that are not padding.
  at::Tensor query_rows_, key_rows_, filled_;
  Qkv inputs_;
  // [tiles, heads, queries, keys]. The last two are undefined without dropout, or a soft cap.
  at::Tensor scores_, keep_mask_, cap_slopes_;
  // With a bias, its column for each tile, query and key, as one vector.
  at::Tensor bias_columns_;
};

}  // namespace models
