#include "host/support/secrets.hpp"

#include <algorithm>
#include <array>

namespace trainhost {
namespace {

constexpr std::string_view kRedacted = "***";
constexpr size_t kNowhere = std::string_view::npos;

bool is_credential_name(std::string name) {
  constexpr std::array kParts{"access", "auth",   "bearer",  "cookie", "cred",   "hmac",
                              "jwt",    "key",    "login",   "otp",    "pass",   "private",
                              "pw",     "secret", "session", "sig",    "ticket", "token"};
  constexpr std::array kNames{"code", "k", "p", "pat", "sas", "sid", "t", "tok"};
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::count(kNames, name) > 0 ||
         std::ranges::any_of(kParts, [&](const char* part) { return name.find(part) != kNowhere; });
}

// Generated tokens have longer runs of letters and digits than names and numbers do.
bool looks_generated(std::string_view value, size_t shortest = 12) {
  if (value == kRedacted) return true;  // So that a mask is found again.
  size_t run = 0;
  bool has_digit = false;
  return std::ranges::any_of(value, [&](unsigned char letter) {
    run = std::isalnum(letter) != 0 ? run + 1 : 0;
    has_digit = run > 0 && (has_digit || std::isdigit(letter) != 0);
    return run >= (has_digit ? shortest : shortest + 8);
  });
}

// The place of the '@' that ends the user info. `url` starts after the scheme's slashes.
size_t end_of_user_info(std::string_view url) {
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  if (const size_t at = authority.rfind('@'); at != kNowhere) return at;
  // What follows a colon and is no port is a password with an unescaped '/', '?' or '#' in it.
  const size_t colon = authority.starts_with('[') ? kNowhere : authority.find(':');
  const bool is_password =
      colon != kNowhere && authority.find_first_not_of("0123456789", colon + 1) != kNowhere;
  return is_password ? url.rfind('@') : kNowhere;
}

// Webhooks have their token in the path, where names are longer than in a query.
std::string with_path_masked(std::string_view host_and_path, std::string_view mask) {
  size_t slash = host_and_path.find('/');
  std::string shown(host_and_path.substr(0, slash));
  while (slash != kNowhere) {
    host_and_path.remove_prefix(slash + 1);
    slash = host_and_path.find('/');
    const std::string_view segment = host_and_path.substr(0, slash);
    shown.append("/").append(looks_generated(segment, 20) ? mask : segment);
  }
  return shown;
}

std::string with_secrets_masked(std::string_view url, std::string_view mask) {
  std::string shown;
  if (const size_t at = end_of_user_info(url); at != kNowhere) {
    shown = mask;
    url.remove_prefix(at);
  }
  size_t separator = url.find_first_of("?#");
  shown += with_path_masked(url.substr(0, separator), mask);
  while (separator != kNowhere) {
    url.remove_prefix(separator);
    separator = url.find_first_of("&;#", 1);
    const std::string_view parameter = url.substr(0, separator);
    const size_t equals = parameter.find('=');
    const size_t start = equals == kNowhere ? 1 : equals + 1;
    const std::string_view value = parameter.substr(start);
    const bool is_named_so =
        equals != kNowhere && is_credential_name(std::string(parameter.substr(1, equals - 1)));
    const bool holds_url = value.find("://") != kNowhere && value.find_first_of("@?") != kNowhere;
    shown += parameter.substr(0, start);
    shown += (is_named_so && !value.empty()) || looks_generated(value) || holds_url ? mask : value;
  }
  return shown;
}

std::string with_urls_masked(std::string_view text, std::string_view mask) {
  std::string shown;
  for (size_t colon = text.find(":/"); colon != kNowhere; colon = text.find(":/")) {
    const std::string_view before = text.substr(0, colon);
    const bool has_both_slashes = text.substr(colon).starts_with("://");
    shown += text.substr(0, colon + (has_both_slashes ? 3 : 2));
    text.remove_prefix(colon + (has_both_slashes ? 3 : 2));
    // A URL that was taken for a path has lost a slash.
    if (!has_both_slashes && !before.ends_with("http") && !before.ends_with("https")) continue;
    std::string_view url = text.substr(0, text.find_first_of(" \t\r\n\"<>"));
    // The punctuation of a message is no part of it, and neither is the next URL of a list.
    if (const size_t next = url.find("://"); next != kNowhere && url.rfind(',', next) != kNowhere) {
      url = url.substr(0, url.rfind(',', next));
    }
    url = url.substr(0, url.find_last_not_of(".,:;')") + 1);
    shown += with_secrets_masked(url, mask);
    text.remove_prefix(url.size());
  }
  return shown.append(text);
}

}  // namespace

std::string redact_urls(std::string_view text) { return with_urls_masked(text, kRedacted); }

Json redact_urls_in(const Json& value) {
  if (value.is_string()) return redact_urls(value.get<std::string>());
  if (value.is_primitive()) return value;
  Json redacted(value.type());
  for (const auto& [key, item] : value.items()) {
    (value.is_array() ? redacted.emplace_back() : redacted[redact_urls(key)]) =
        redact_urls_in(item);
  }
  return redacted;
}

bool has_redacted_url(const Json& value) {
  if (value.is_structured()) return std::ranges::any_of(value, has_redacted_url);
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  return redact_urls(text) == text && with_urls_masked(text, "") != text;
}

}  // namespace trainhost
