#pragma once

#include "host/model/predictor.hpp"

namespace trainhost {

// Writes a bound model and its tokenizer as a Hugging Face folder, whole or not at all. An
// encoder-decoder needs `decoder_start`.
void write_for_huggingface(const Predictor& predictor, std::optional<int32_t> decoder_start,
                           const fs::path& destination);

}  // namespace trainhost
