#include "tasks/classification/inputs.hpp"

#include <trainhost/classifier.h>

#include "tasks/library/sequence.hpp"

namespace tasks::classification {
namespace {

uint32_t ability_to_use(uint32_t abilities) {
  if ((abilities & TH_MODEL_ENCODER_DECODER) != 0) return TH_MODEL_ENCODER_DECODER;
  return (abilities & TH_MODEL_BIDIRECTIONAL) != 0 ? TH_MODEL_BIDIRECTIONAL : TH_MODEL_CAUSAL;
}

}  // namespace

Inputs::Inputs(const th::TaskSetup& setup, size_t length)
    : predictor_(setup.predictor()),
      length_(length),
      ability_(ability_to_use(predictor_.model().abilities)),
      templates_{predictor_.input_template(1), predictor_.input_template(2)},
      padding_(predictor_.find_token(TH_TOKEN_PADDING).value_or(predictor_.end_token())) {
  if (ability_ == TH_MODEL_ENCODER_DECODER)
    decoder_start_ = setup.add_token(TH_TOKEN_DECODER_START);
}

bool Inputs::truncate(std::span<th::TokenSpan> texts) const {
  const size_t parts = templates_.at(texts.size() - 1).size();
  if (parts > length_) {
    throw th::OptionError("length", "leaves no room beside the tokenizer's special tokens");
  }
  const size_t room = length_ - (parts - texts.size());
  if (texts.size() == 1) {
    if (texts[0].size() <= room) return false;
    texts[0] = texts[0].first(room);
    return true;
  }
  if (texts[0].size() + texts[1].size() <= room) return false;
  th::TokenSpan& shorter = texts[texts[0].size() > texts[1].size() ? 1 : 0];
  th::TokenSpan& longer = texts[&shorter == texts.data() ? 1 : 0];
  shorter = shorter.first(std::min(shorter.size(), room / 2));
  longer = longer.first(room - shorter.size());
  return true;
}

th::Example Inputs::example(std::string_view language, std::span<const th::TokenSpan> texts,
                            int32_t label) const {
  th::Tokens tokens;
  th::Tokens types;
  for (const auto [token, type] : templates_.at(texts.size() - 1)) {
    if (token >= 0) {
      tokens.push_back(token);
    } else {
      std::ranges::copy(texts[token == TH_FIRST_TEXT ? 0 : 1], std::back_inserter(tokens));
    }
    types.resize(tokens.size(), type);
  }
  if (tokens.empty()) tokens.push_back(predictor_.end_token());
  th::Example example{{bidirectional_sequence(predictor_, language, tokens)}, /*count=*/1};
  if (std::ranges::any_of(types, [](int32_t type) { return type != 0; })) {
    example.sequences[0].more_integers.emplace_back(TH_TOKEN_TYPES, std::move(types));
  }

  size_t pooled = ability_ == TH_MODEL_BIDIRECTIONAL ? 0 : tokens.size() - 1;
  if (ability_ == TH_MODEL_ENCODER_DECODER) {
    // The decoder reads the same tokens, one place later.
    std::ranges::rotate(tokens, tokens.end() - 1);
    tokens[0] = decoder_start_;
    example.sequences.push_back(bidirectional_sequence(predictor_, language, tokens));
  } else {
    // transformers cannot tell padding from the same token at the end of a text.
    while (pooled > 0 && tokens[pooled] == padding_) --pooled;
  }
  th::Sequence& last = example.sequences.back();
  if (ability_ != TH_MODEL_BIDIRECTIONAL) last.attention = TH_CAUSAL;
  last.labels.assign(tokens.size(), TH_NO_LABEL);
  last.labels[pooled] = label;
  return example;
}

}  // namespace tasks::classification
