#include "http/client.hpp"

#include <curl/curl.h>

#include <cctype>
#include <cstdlib>
#include <stdexcept>

namespace http {
namespace {

constexpr size_t kMaxResponseBytes = size_t{64} << 20;

std::optional<std::string> part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, 0) != CURLUE_OK) return std::nullopt;
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return text;
}

size_t receive(char* data, size_t /*one*/, size_t size, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + size > kMaxResponseBytes) return 0;
  body.append(data, size);
  return size;
}

}  // namespace

std::optional<Address> parse(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const auto part = [&](CURLUPart which) { return part_of(parsed.get(), which); };
  if (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https") return std::nullopt;
  const std::optional<std::string> port = part(CURLUPART_PORT);
  return Address{part(CURLUPART_HOST).value_or("") + (port ? ":" + *port : ""),
                 part(CURLUPART_PATH).value_or(""),
                 part(CURLUPART_USER) || part(CURLUPART_PASSWORD),
                 part(CURLUPART_QUERY).has_value()};
}

std::string percent_encoded(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  constexpr std::string_view kMarks = "/-._~";
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || kMarks.find(letter) != std::string_view::npos) {
      encoded += letter;
    } else {
      encoded += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return encoded;
}

Client::Client(double timeout_seconds) : handle_(curl_easy_init(), curl_easy_cleanup) {
  CURL* curl = handle_.get();
  if (curl == nullptr) throw std::runtime_error("libcurl cannot start");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(timeout_seconds * 1000) + 1);
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "trainhost");
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  if (const char* bundle = std::getenv("SSL_CERT_FILE")) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
  }
}

void Client::use_token(const std::string& token) {
  curl_easy_setopt(handle_.get(), CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
  curl_easy_setopt(handle_.get(), CURLOPT_XOAUTH2_BEARER, token.c_str());
}

void Client::use_password(const std::string& user, const std::string& password) {
  curl_easy_setopt(handle_.get(), CURLOPT_HTTPAUTH, CURLAUTH_BASIC);
  curl_easy_setopt(handle_.get(), CURLOPT_USERNAME, user.c_str());
  curl_easy_setopt(handle_.get(), CURLOPT_PASSWORD, password.c_str());
}

Response Client::send(const Request& request) {
  const std::optional<Address> address = parse(request.url);
  if (!address) throw std::runtime_error("the URL is not one of http or https");
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers) {
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  }
  Response response;
  CURL* curl = handle_.get();
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  if (request.body) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body->size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->data());
  } else {
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
  }
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);

  const CURLcode code = curl_easy_perform(curl);
  if (code == CURLE_WRITE_ERROR) {
    throw std::runtime_error(address->server + " sent more than 64 MiB");
  }
  if (code != CURLE_OK) {
    throw std::runtime_error("no answer from " + address->server + ": " + curl_easy_strerror(code));
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

}  // namespace http
