// The patterns of a tokenizer.json are Oniguruma's, and PCRE2 runs them here.
#pragma once

#include "common/huggingface/json.hpp"

namespace huggingface {

// Rewrites every pattern of a tokenizer.json so that PCRE2 matches what Oniguruma would. A form
// that is not known to mean the same in both is refused.
void translate_patterns(Json& pipeline);

}  // namespace huggingface
