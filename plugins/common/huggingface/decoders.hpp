// The "decoder" of a tokenizer.json: how tokens' spellings become text again.
#pragma once

#include <functional>

#include "common/huggingface/json.hpp"

namespace huggingface {

// `continues` is as in TH_TEXT_CONTINUES. Bytes that make no character are given as they are.
using Decoder = std::function<std::string(std::vector<std::string> tokens, bool continues)>;

Decoder make_decoder(const Json& config);

}  // namespace huggingface
