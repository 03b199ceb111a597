#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

namespace httplib {
class Server;
}  // namespace httplib

namespace loggers {

// Serves one page over HTTP with cpp-httplib, on background threads, until it is destroyed.
class HttpServer {
 public:
  struct Page {
    std::string path;
    std::string content_type;
    // Makes the body. Several of the server's threads may call it at once.
    std::function<std::string()> render;
  };

  // `address` is a numeric IPv4 or IPv6 address. Port 0 means any free port. Throws a
  // std::system_error if it cannot listen there.
  HttpServer(const std::string& address, int port, Page page);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  static bool is_ip_address(const std::string& text);
  int port() const { return port_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_;
  std::thread thread_;
};

}  // namespace loggers
