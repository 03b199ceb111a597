// HTTP for the plugins that talk to a server. No message holds a URL's credentials.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace http {

// The parts of an http or https URL that are safe to show.
struct Address {
  // "host:port", or "host" if no port was written.
  std::string server;
  std::string path;
  bool has_credentials;
  bool has_query;
};

std::optional<Address> parse(const std::string& url);

// For a path or a query: all but letters, digits, slashes and "-._~" as %XX.
std::string percent_encoded(std::string_view text);

struct Request {
  const char* method = "GET";
  std::string url;
  std::vector<std::string> headers{};
  std::optional<std::string> body{};
};

struct Response {
  long status = 0;
  std::string body;
};

// Keeps its connections open. It follows no redirect, and so reaches only what it is told to.
class Client {
 public:
  explicit Client(double timeout_seconds);

  void use_token(const std::string& token);
  void use_password(const std::string& user, const std::string& password);

  // Throws if no whole response comes.
  Response send(const Request& request);

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace http
