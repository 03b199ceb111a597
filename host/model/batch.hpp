#pragma once

#include <deque>

#include "host/model/example.hpp"
#include "host/parallel/group.hpp"

namespace trainhost {

// Examples packed for one pass through the model: a micro-batch.
class Batch {
 public:
  struct Training {
    uint64_t step_key;
    // The ranks that share each sequence's tokens.
    Group context;
    bool has_dropout = true;
  };

  // With `shares_prefixes`, the model is told of the prefixes that neighbouring sequences share.
  explicit Batch(std::span<const Example> examples, const std::optional<Training>& training = {},
                 bool shares_prefixes = false);
  // The copy has tensors of its own.
  Batch(const Batch& other);
  Batch& operator=(const Batch&) = delete;

  const th_batch& abi() const { return batch_; }
  bool is_for_training() const { return training_.has_value(); }
  // Whether any token has a label, on this rank or on another context rank.
  bool has_labels() const { return has_labels_; }
  // This rank's tokens of the output pack, those of them that have a label, and those labels.
  int64_t output_tokens() const { return output_tokens_; }
  const th::Tensor& rows() const { return rows_; }
  const th::Tensor& labels() const { return labels_; }

  // Only in a padded batch: a TH_F64 factor for each label, which is 0 for those of the padding.
  const th::Tensor& label_weights() const { return label_weights_; }

  // Pads a batch of one pack to one of a few shapes, for a model with TH_MODEL_REPLAYS_PADDED. The
  // result depends on this batch alone. Its true labels have this weight.
  Batch padded(double weight) const { return {*this, weight}; }
  // Describes everything about the batch but the values in its tensors.
  std::string shape() const;
  // Copies in the values of a batch of the same shape.
  void overwrite_with(const Batch& other);

 private:
  class Pack {
   public:
    void add(const th::Sequence& sequence, int32_t example, uint64_t key, int32_t shared_prefix);
    int32_t size() const { return static_cast<int32_t>(keys_.size()); }
    const th::Tokens& labels() const { return columns_.at(1).words; }
    const std::vector<int32_t>& offsets() const { return offsets_; }
    // Appends sequences without labels, unless it has a shape that is likely to recur.
    void pad();
    std::string shape() const;
    void overwrite_with(const Pack& other);
    // Null if it is empty.
    const th_pack* finalize();

   private:
    struct Column {
      std::string name;
      th_dtype dtype;
      std::vector<int32_t> words{};  // Of floats too, bit for bit.
      th::Tensor tensor{};
    };

    void append(std::string_view name, th_dtype dtype, const void* data);

    std::vector<int32_t> offsets_{0};
    th::Tensor offsets_tensor_;
    int32_t length_bound_ = 0;
    std::vector<int32_t> examples_, shared_prefixes_;
    std::vector<uint64_t> keys_;
    std::vector<Column> columns_;
    std::vector<th_packed_column> views_;
    th_pack pack_{};
  };

  // With a weight, the copy is padded.
  Batch(const Batch& other, std::optional<double> label_weight);
  void finalize();

  std::optional<Training> training_;
  std::optional<double> label_weight_;
  Pack causal_;
  Pack bidirectional_;
  std::vector<int32_t> sources_;
  std::vector<int32_t> holders_;
  bool has_labels_ = false;
  int64_t output_tokens_ = 0;
  th::Tensor rows_;
  th::Tensor labels_;
  th::Tensor label_weights_;
  th_batch batch_ = th::sized<th_batch>();
};

// Packs examples in order into batches of at most `max_tokens`; a longer example goes alone. A
// shared token counts a quarter, since only attention keeps it again.
std::deque<Batch> pack_batches(std::span<const Example> examples, int64_t max_tokens,
                               const std::optional<Batch::Training>& training,
                               bool shares_prefixes);

}  // namespace trainhost
