#include "loggers/http_server.hpp"

#include <fmt/format.h>
#include <httplib.h>
#include <netdb.h>

#include <cerrno>
#include <system_error>

namespace loggers {
namespace {

// These bound the threads and file descriptors that clients can take from the training process.
constexpr size_t kThreads = 8;
constexpr size_t kMaxQueuedConnections = 64;
constexpr size_t kMaxRequestBodyBytes = 16384;

// In place of the library's SO_REUSEPORT, with which two runs would share a port and each get some
// of the scrapes. SO_REUSEADDR only lets a resumed run have its port back at once.
void set_socket_options(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

void respond(const HttpServer::Page& page, const httplib::Request& request,
             httplib::Response& response) {
  const bool is_found = request.method == "GET" && request.path == page.path;
  response.status = is_found ? 200 : 404;
  response.set_header("X-Content-Type-Options", "nosniff");
  response.set_content(
      is_found ? page.render() : fmt::format("Only GET {} is served.\n", page.path),
      page.content_type);
}

std::unique_ptr<httplib::Server> make_server(HttpServer::Page page) {
  auto server = std::make_unique<httplib::Server>();
  server->new_task_queue = [] {
    return new httplib::ThreadPool(kThreads, kThreads, kMaxQueuedConnections);
  };
  server->set_socket_options(set_socket_options);
  server->set_keep_alive_max_count(1);  // An idle connection would hold a thread.
  server->set_payload_max_length(kMaxRequestBodyBytes);
  server->set_pre_routing_handler(
      [page = std::move(page)](const httplib::Request& request, httplib::Response& response) {
        respond(page, request, response);
        return httplib::Server::HandlerResponse::Handled;
      });
  return server;
}

// Returns the port that was bound.
int bind_port(httplib::Server& server, const std::string& address, int port) {
  if (port == 0) {
    if (const int chosen = server.bind_to_any_port(address); chosen >= 0) return chosen;
  } else if (server.bind_to_port(address, port)) {
    return port;
  }
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot listen on {}, port {}", address, port));
}

}  // namespace

HttpServer::HttpServer(const std::string& address, int port, Page page)
    : server_(make_server(std::move(page))),
      port_(bind_port(*server_, address, port)),
      thread_([this] { server_->listen_after_bind(); }) {
  server_->wait_until_ready();  // Until then, stop() would do nothing.
}

HttpServer::~HttpServer() {
  server_->stop();
  thread_.join();
}

bool HttpServer::is_ip_address(const std::string& text) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST;
  addrinfo* found = nullptr;
  if (getaddrinfo(text.c_str(), nullptr, &hints, &found) != 0) return false;
  freeaddrinfo(found);
  return true;
}

}  // namespace loggers
