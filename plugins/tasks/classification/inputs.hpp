// Lays out one text or two as transformers' tokenizers and sequence classifiers do.
#pragma once

#include <trainhost/task.hpp>

namespace tasks::classification {

class Inputs {
 public:
  Inputs() = default;
  // `length` is the most tokens in an input, with the special ones.
  Inputs(const th::TaskSetup& setup, size_t length);

  size_t length() const { return length_; }
  // The TH_MODEL_* ability that its examples need.
  uint32_t ability() const { return ability_; }

  // Shortens the texts to fit, the longer one first. Returns whether it had to.
  bool truncate(std::span<th::TokenSpan> texts) const;
  // The example's last sequence has `label` at the token whose hidden state stands for the texts.
  th::Example example(std::string_view language, std::span<const th::TokenSpan> texts,
                      int32_t label) const;

 private:
  th::Predictor predictor_;
  size_t length_ = 0;
  uint32_t ability_ = 0;
  // For one text, and for two.
  std::array<std::vector<th_input_part>, 2> templates_;
  int32_t padding_ = 0;
  int32_t decoder_start_ = 0;
};

}  // namespace tasks::classification
