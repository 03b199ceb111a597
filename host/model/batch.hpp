#pragma once

#include <deque>

#include "host/model/example.hpp"

namespace trainhost {

// Examples packed for one pass through the model.
class Batch {
 public:
  Batch(std::span<const Example> examples, bool training, uint64_t step_key);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  const th_batch& abi() const { return batch_; }
  int64_t output_tokens() const;
  // The tokens of the output pack that have a label, and those labels.
  const th::Tensor& rows() const { return rows_; }
  const th::Tensor& labels() const { return labels_; }

 private:
  class Pack {
   public:
    void add(const th::Sequence& sequence, int32_t example, uint64_t key);
    int32_t size() const { return static_cast<int32_t>(keys_.size()); }
    const th::Tokens& labels() const { return columns_.at(1).words; }
    // Null if it is empty.
    const th_pack* seal();

   private:
    struct Column {
      std::string name;
      th_dtype dtype;
      std::vector<int32_t> words{};  // Of floats too, bit for bit.
      th::Tensor tensor{};
    };

    void append(std::string_view name, th_dtype dtype, const void* data);

    std::vector<int32_t> offsets_{0};
    std::vector<int32_t> examples_;
    std::vector<uint64_t> keys_;
    std::vector<Column> columns_;
    std::vector<th_packed_column> views_;
    th_pack pack_{};
  };

  Pack causal_;
  Pack bidirectional_;
  std::vector<int32_t> sources_;
  th::Tensor rows_;
  th::Tensor labels_;
  th_batch batch_ = th::sized<th_batch>();
};

// Packs examples in order into batches of at most `max_tokens`; a longer example goes alone.
std::deque<Batch> pack_batches(std::span<const Example> examples, int64_t max_tokens, bool training,
                               uint64_t step_key);

}  // namespace trainhost
