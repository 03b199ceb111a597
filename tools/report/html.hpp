#pragma once

#include <string>
#include <string_view>

#include "host/support/secrets.hpp"
#include "host/support/text.hpp"

namespace trainhost::report {

// Escapes text for an HTML element or a quoted attribute, and redacts the secrets in URLs that
// older runs stored.
inline std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : printable(redact_urls(text))) {
    switch (letter) {
      case '&':
        html += "&amp;";
        break;
      case '<':
        html += "&lt;";
        break;
      case '>':
        html += "&gt;";
        break;
      case '"':
        html += "&quot;";
        break;
      case '\'':
        html += "&#39;";
        break;
      default:
        html += letter;
    }
  }
  return html;
}

// The CSS colour of the run with this index. Steps of the golden angle keep neighbours apart.
inline std::string colour_of(size_t run) {
  return "hsl(" + std::to_string((215 + run * 137) % 360) + " 65% 50%)";
}

}  // namespace trainhost::report
