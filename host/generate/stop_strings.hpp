#pragma once

#include "host/generate/request.hpp"

namespace trainhost {

// Texts at which generation ends. They are not part of the result.
struct StopStrings {
  std::vector<std::string> texts{};

  // Empty if there are none. It borrows this object and the vocabulary.
  StopCondition condition(const Vocabulary& vocabulary) const {
    if (texts.empty()) return {};
    // A token has at least one byte, and a few more may be needed to complete a character.
    const size_t window = std::ranges::max(texts, {}, &std::string::size).size() + 4;
    return [this, &vocabulary, window](th::TokenSpan generated) {
      const std::string end =
          vocabulary.decode(generated.last(std::min(window, generated.size())), TH_TEXT_CONTINUES);
      return cut(end).size() < end.size();
    };
  }

  // The text before the first of them.
  std::string cut(const std::string& text) const {
    size_t first = std::string::npos;
    for (const std::string& stop : texts) first = std::min(first, text.find(stop));
    return text.substr(0, first);
  }
};

}  // namespace trainhost
