// The special tokens and token types that AutoTokenizer gives one text or a pair.
#pragma once

#include <trainhost/tokenizer.h>

#include <array>

#include "common/huggingface/files.hpp"

namespace huggingface {

using InputTemplate = std::vector<th_input_part>;
// For one text, and for two.
using InputTemplates = std::array<InputTemplate, 2>;

InputTemplates read_input_templates(const Files& files, const std::string& class_name,
                                    const Json& pipeline);

}  // namespace huggingface
