#include "common/http/client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <trainhost/limits.hpp>

namespace http {
namespace {

constexpr int kMaxRedirects = 20;
// libcurl ignores a longer time-out.
constexpr double kMaxStallSeconds = 32767;

class Url {
 public:
  explicit Url(const std::string& text) {
    curl_url_set(handle_.get(), CURLUPART_URL, text.c_str(), 0);
  }

  // Empty if it has none, or is no URL.
  std::string part(CURLUPart which, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(handle_.get(), which, &text, flags) != CURLUE_OK) return "";
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return text;
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

// An upgrade from http to https between the usual ports stays within the origin.
bool is_same_origin(const Url& from, const Url& to) {
  const auto service = [](const Url& url) {
    return url.part(CURLUPART_SCHEME) + ":" + url.part(CURLUPART_PORT, CURLU_DEFAULT_PORT);
  };
  return in_lower_case(from.part(CURLUPART_HOST)) == in_lower_case(to.part(CURLUPART_HOST)) &&
         (service(from) == service(to) ||
          (service(from) == "http:80" && service(to) == "https:443"));
}

template <class Value>
Value info(CURL* curl, CURLINFO what) {
  Value value{};
  curl_easy_getinfo(curl, what, &value);
  return value;
}

// Collects a response's body. It stores any exception, since none may pass through libcurl.
struct Receiver {
  CURL* curl;
  const Request& request;
  std::string body{};
  std::exception_ptr failure{};

  void take(std::string_view piece) {
    const long status = info<long>(curl, CURLINFO_RESPONSE_CODE);
    if (request.receive && status / 100 == 2) {
      request.receive(status, piece);
    } else if (body.append(piece).size() > th::kMaxTextBytes) {
      throw std::runtime_error("the server's answer " + th::too_long());
    }
  }

  static size_t write(char* data, size_t /*one*/, size_t size, void* context) {
    auto& self = *static_cast<Receiver*>(context);
    try {
      self.take({data, size});
      return size;
    } catch (...) {
      self.failure = std::current_exception();
      return 0;
    }
  }
};

}  // namespace

std::optional<Address> parse(const std::string& url) {
  const Url parsed(url);
  const std::string scheme = parsed.part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  const std::string port = parsed.part(CURLUPART_PORT);
  return Address{scheme, parsed.part(CURLUPART_HOST) + (port.empty() ? "" : ":" + port),
                 parsed.part(CURLUPART_PATH),
                 !(parsed.part(CURLUPART_USER) + parsed.part(CURLUPART_PASSWORD)).empty(),
                 !parsed.part(CURLUPART_QUERY).empty()};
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

bool Response::is_transient() const {
  return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

Client::Client(Options options)
    : options_(std::move(options)), handle_(curl_easy_init(), curl_easy_cleanup) {
  if (handle_ == nullptr) throw std::runtime_error("libcurl cannot start");
  for (const char* name :
       {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    const char* path = std::getenv(name);
    if (options_.trusted_certificates.empty() && path != nullptr) {
      options_.trusted_certificates = path;
    }
  }
}

Response Client::send(const Request& request) {
  const Url first(request.url);
  Credentials credentials{first.part(CURLUPART_USER, CURLU_URLDECODE),
                          first.part(CURLUPART_PASSWORD, CURLU_URLDECODE)};
  if (credentials.user.empty() && credentials.password.empty()) credentials = options_.credentials;

  Request next = request;
  for (int redirects = 0;; ++redirects) {
    Response response = exchange(next, credentials);
    const char* location = info<const char*>(handle_.get(), CURLINFO_REDIRECT_URL);
    if (location == nullptr || !request.follows || redirects == kMaxRedirects) return response;
    const bool stays = is_same_origin(Url(next.url), Url(location));
    if (!request.follows(response, stays)) return response;
    if (!stays) credentials = {};
    next.url = location;
    if (response.status == 303 && next.body) {  // "See other": the request has been carried out.
      next.method = "GET";
      next.body.reset();
    }
  }
}

void Client::configure(const Credentials& credentials) {
  CURL* curl = handle_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "trainhost");

  const auto stall = std::lround(std::clamp(options_.stall_seconds, 1.0, kMaxStallSeconds));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, stall);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stall);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, std::lround(std::ceil(options_.total_seconds * 1000)));

  curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, options_.verifies_server ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, options_.verifies_server ? 2L : 0L);
  if (const std::string& path = options_.trusted_certificates; !path.empty()) {
    const CURLoption option = std::filesystem::is_directory(path) ? CURLOPT_CAPATH : CURLOPT_CAINFO;
    curl_easy_setopt(curl, option, path.c_str());
  }
  if (!options_.client_certificate.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, options_.client_certificate.c_str());
  }

  if (!credentials.user.empty() || !credentials.password.empty()) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, credentials.user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, credentials.password.c_str());
  } else if (!credentials.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, credentials.token.c_str());
  }
}

Response Client::exchange(const Request& request, const Credentials& credentials) {
  const std::optional<Address> address = parse(request.url);
  if (!address) throw std::runtime_error("the URL is not one of http or https");
  configure(credentials);
  CURL* curl = handle_.get();
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers) {
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  }
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
  const bool is_head = std::string_view(request.method) == "HEAD";
  curl_easy_setopt(curl, CURLOPT_NOBODY, is_head ? 1L : 0L);
  // Sizes and ranges must be those of the file itself.
  curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, is_head || request.receive ? "identity" : "");
  if (request.body) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body->size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->data());
  }
  Receiver receiver{curl, request};
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &receiver);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receiver::write);

  const CURLcode code = curl_easy_perform(curl);
  if (receiver.failure) std::rethrow_exception(receiver.failure);
  if (code != CURLE_OK) {
    throw NetworkError("no answer from " + address->server + ": " + curl_easy_strerror(code));
  }
  Response response{
      .status = info<long>(curl, CURLINFO_RESPONSE_CODE),
      .body = std::move(receiver.body),
      .retry_after_seconds = static_cast<double>(info<curl_off_t>(curl, CURLINFO_RETRY_AFTER))};
  for (curl_header* each = curl_easy_nextheader(curl, CURLH_HEADER, -1, nullptr); each != nullptr;
       each = curl_easy_nextheader(curl, CURLH_HEADER, -1, each)) {
    response.headers[in_lower_case(each->name)] = each->value;
  }
  return response;
}

}  // namespace http
