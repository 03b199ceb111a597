// The "normalizer" of a tokenizer.json: what is done to a text before it is cut into words.
#pragma once

#include <functional>

#include "common/huggingface/json.hpp"

namespace huggingface {

// Takes and gives valid UTF-8. `continues` is as in TH_TEXT_CONTINUES.
using Normalizer = std::function<std::string(std::string_view text, bool continues)>;

// Empty if there is nothing to do.
Normalizer make_normalizer(const Json& config);

}  // namespace huggingface
