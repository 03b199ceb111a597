#include "tools/download/http.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>

namespace download {
namespace {

constexpr long kPatienceSeconds = 30;
constexpr int kMaxRedirects = 10;

class Request {
 public:
  Request(const std::string& url, const std::string& token) {
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "trainhost");
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    const char* patience = std::getenv("HF_HUB_DOWNLOAD_TIMEOUT");
    set(CURLOPT_LOW_SPEED_TIME,
        std::max(kPatienceSeconds, patience == nullptr ? 0 : std::strtol(patience, nullptr, 10)));
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      if (const char* bundle = std::getenv(variable)) set(CURLOPT_CAINFO, bundle);
    }
    if (token.empty()) return;
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, token.c_str());
  }

  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(handle_.get(), option, value);
  }

  template <class Value>
  Value info(CURLINFO what) const {
    Value value{};
    curl_easy_getinfo(handle_.get(), what, &value);
    return value;
  }

  Response perform() const {
    if (const CURLcode code = curl_easy_perform(handle_.get()); code != CURLE_OK) {
      throw NetworkError(error_[0] != '\0' ? error_.data() : curl_easy_strerror(code));
    }
    Response response{info<long>(CURLINFO_RESPONSE_CODE), {}};
    for (curl_header* each = nullptr;
         (each = curl_easy_nextheader(handle_.get(), CURLH_HEADER, -1, each)) != nullptr;) {
      std::string name = each->name;
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
      response.headers[name] = each->value;
    }
    return response;
  }

 private:
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

Response head(std::string url, const std::string& token) {
  for (int redirects = 0;; ++redirects) {
    const Request request(url, token);
    request.set(CURLOPT_NOBODY, 1L);
    Response response = request.perform();
    const std::string location = response.header("location");
    const char* next = request.info<const char*>(CURLINFO_REDIRECT_URL);
    const bool is_within_host = location.starts_with('/') && !location.starts_with("//");
    if (next == nullptr || !is_within_host || redirects == kMaxRedirects) return response;
    url = next;
  }
}

Response get(const std::string& url, const std::string& token, uint64_t first,
             const std::function<void(uint64_t, std::string_view)>& take) {
  const Request request(url, token);
  request.set(CURLOPT_FOLLOWLOCATION, 1L);
  request.set(CURLOPT_MAXREDIRS, long{kMaxRedirects});
  if (first > 0) request.set(CURLOPT_RANGE, (std::to_string(first) + "-").c_str());

  uint64_t received = 0;
  std::exception_ptr failure;
  auto receive = [&](std::string_view piece) -> size_t {
    const long status = request.info<long>(CURLINFO_RESPONSE_CODE);
    try {
      if (status / 100 == 2) take((status == 206 ? first : 0) + received, piece);
    } catch (...) {
      failure = std::current_exception();
      return 0;
    }
    received += piece.size();
    return piece.size();
  };
  request.set(CURLOPT_WRITEDATA, &receive);
  request.set(
      CURLOPT_WRITEFUNCTION, +[](char* data, size_t /*one*/, size_t size, void* context) {
        return (*static_cast<decltype(receive)*>(context))({data, size});
      });
  try {
    return request.perform();
  } catch (const NetworkError&) {
    if (failure) std::rethrow_exception(failure);
    throw;
  }
}

}  // namespace download
