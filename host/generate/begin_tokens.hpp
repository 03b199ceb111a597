#pragma once

#include "host/data/vocabulary.hpp"
#include "host/model/example.hpp"

namespace trainhost {

// An encoder-decoder such as BART writes TH_TOKEN_BEGIN before its text. It is no part of the text.
inline void drop_begin_tokens(const Vocabulary& vocabulary, const Example& prompt,
                              th::Tokens& written) {
  if (prompt.sequences.size() == 1) return;
  const auto is_text = [begin = vocabulary.find(TH_TOKEN_BEGIN)](int32_t id) {
    return id != begin;
  };
  written.erase(written.begin(), std::ranges::find_if(written, is_text));
}

}  // namespace trainhost
