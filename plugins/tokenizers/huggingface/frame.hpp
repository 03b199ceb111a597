// The "post_processor" of a tokenizer.json: the tokens that it puts around a single text.
#pragma once

#include <trainhost/record.hpp>

#include "tokenizers/huggingface/json.hpp"

namespace huggingface {

struct Frame {
  th::Tokens prefix;
  th::Tokens suffix;

  bool operator==(const Frame&) const = default;
};

Frame frame_of(const Json& pipeline);

// Replaces the post-processor, unless it has this frame already. Call it once the pipeline has its
// added tokens.
void set_frame(const Frame& frame, Json& pipeline);

}  // namespace huggingface
