#pragma once

#include "tools/export/adapter.hpp"

namespace trainhost {

// How the tasks lay out a text for the model.
struct PromptLayout {
  // The tokens before and after the text.
  th::Tokens prefix;
  th::Tokens suffix;
  // An encoder-decoder needs it.
  std::optional<int32_t> decoder_start{};
  // The target language's token, if one follows `decoder_start`.
  std::optional<int32_t> target_language{};
  // The most tokens that `generate` adds to it, unless that depends on the text.
  std::optional<int32_t> max_tokens{};
};

// Writes a bound model, its generation config and its tokenizer as a Hugging Face folder, whole or
// not at all. With `adapter`, that takes the model's place.
void write_for_huggingface(const Predictor& predictor, const PromptLayout& layout,
                           std::optional<ExportedClassifier> classifier,
                           std::optional<ExportedAdapter> adapter, th_dtype dtype,
                           const fs::path& destination);

}  // namespace trainhost
