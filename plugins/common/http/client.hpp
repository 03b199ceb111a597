// An HTTP client over libcurl, for plugins and helper programs. Its error messages never contain a
// URL's credentials.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace http {

// The parts of an http or https URL that are safe to show.
struct Address {
  std::string scheme;
  // "host:port", or "host" if no port was written.
  std::string server;
  std::string path;
  bool has_credentials;
  bool has_query;
};

std::optional<Address> parse(const std::string& url);

// Encodes a path or a query: every byte but letters, digits, slashes and "-._~" becomes %XX.
std::string percent_encoded(std::string_view text);

// The server could not be reached, or the connection broke.
struct NetworkError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Response {
  long status = 0;
  // The names are in lower case.
  std::map<std::string, std::string> headers{};
  std::string body{};
  // From Retry-After; 0 without one.
  double retry_after_seconds = 0;

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
  bool is_success() const { return status / 100 == 2; }
  // Whether the same request may succeed later.
  bool is_transient() const;
};

struct Request {
  const char* method = "GET";
  std::string url;
  std::vector<std::string> headers{};
  std::optional<std::string> body{};
  // Decides whether to follow a redirect. If it is not set, none is followed.
  std::function<bool(const Response& redirect, bool is_same_origin)> follows{};
  // Takes a successful response's body in pieces, uncompressed and of any size, in place of `body`.
  std::function<void(long status, std::string_view piece)> receive{};
};

struct Credentials {
  std::string user{};
  std::string password{};
  // A bearer token, which is sent if there is no user or password.
  std::string token{};
};

struct Options {
  // The longest wait for a connection or for more of a response.
  double stall_seconds;
  // The longest that a whole exchange may take; 0 is no limit.
  double total_seconds = 0;
  // Sent only to the origin of a request's URL. Credentials in the URL itself take precedence.
  Credentials credentials{};
  bool verifies_server = true;
  // A file or folder of certificates, in place of the system's or those that the environment names.
  std::string trusted_certificates{};
  // A PEM file with a certificate and its key.
  std::string client_certificate{};
};

// A client reuses its connections between requests.
class Client {
 public:
  explicit Client(Options options);

  // Throws a NetworkError if no whole response comes.
  Response send(const Request& request);

 private:
  void configure(const Credentials& credentials);
  Response exchange(const Request& request, const Credentials& credentials);

  Options options_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace http
