#pragma once

#include <functional>
#include <string>
#include <thread>

#include "common/file_descriptor.hpp"

namespace loggers {

// Serves one page over HTTP, from a thread of its own. A client that stalls holds up no other.
class PageServer {
 public:
  struct Page {
    std::string path;
    std::string content_type;
    // Called on the server's thread.
    std::function<std::string()> make;
  };

  // `address` is numeric, of IPv4 or IPv6. The port 0 is any that is free.
  PageServer(const std::string& address, int port, Page page);
  PageServer(const PageServer&) = delete;
  PageServer& operator=(const PageServer&) = delete;
  ~PageServer();

  static bool is_address(const std::string& text);
  int port() const;

 private:
  struct Connection;

  void serve() const;
  // False once the connection is done with.
  bool advance(Connection& connection) const;
  std::string response_to(std::string_view request) const;

  Page page_;
  common::FileDescriptor listener_;
  // Shutting the second down ends the thread.
  std::pair<common::FileDescriptor, common::FileDescriptor> stop_ = common::make_socket_pair();
  std::thread thread_;
};

}  // namespace loggers
