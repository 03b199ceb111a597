// Secrets in URLs. Plugins get them; files, loggers and messages do not.
#pragma once

#include "host/support/json.hpp"

namespace trainhost {

// In each URL within the text, "***" replaces the user info, and those values of the query or
// fragment that are named like a credential or look like one:
//
//   https://me:pw@host/a?format=text&token=abc  ->  https://***@host/a?format=text&token=***
std::string redact_urls(std::string_view text);

// Redacts the URLs in every string and key in a config or a part of one.
Json redact_urls_in(const Json& value);

// Whether the value holds a URL from which a secret was redacted.
bool has_redacted_url(const Json& value);

}  // namespace trainhost
