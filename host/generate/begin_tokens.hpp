#pragma once

#include "host/generate/request.hpp"

namespace trainhost {

// An encoder-decoder such as BART writes TH_TOKEN_BEGIN before its text. It is no part of the text.
inline void drop_begin_tokens(const Vocabulary& vocabulary, const Example& prompt,
                              th::Hypothesis& written) {
  if (prompt.sequences.size() == 1) return;
  const auto is_text = [begin = vocabulary.find(TH_TOKEN_BEGIN)](int32_t id) {
    return id != begin;
  };
  const auto count = std::ranges::find_if(written.tokens, is_text) - written.tokens.begin();
  written.tokens.erase(written.tokens.begin(), written.tokens.begin() + count);
  written.log_probs.erase(written.log_probs.begin(), written.log_probs.begin() + count);
}

}  // namespace trainhost
