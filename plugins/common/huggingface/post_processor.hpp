// The "post_processor" of a tokenizer.json: the tokens that it puts around a single text.
#pragma once

#include <trainhost/record.hpp>

#include "common/huggingface/json.hpp"

namespace huggingface {

struct PostProcessor {
  th::Tokens prefix;
  th::Tokens suffix;

  bool operator==(const PostProcessor&) const = default;
};

PostProcessor read_post_processor(const Json& pipeline);

// Replaces the pipeline's post-processor, unless it adds these tokens already. Call it after the
// pipeline has its added tokens.
void set_post_processor(const PostProcessor& post_processor, Json& pipeline);

}  // namespace huggingface
