#include "loggers/page_server.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <list>
#include <memory>
#include <system_error>
#include <vector>

namespace loggers {
namespace {

using common::FileDescriptor;

constexpr size_t kMaxConnections = 64;
constexpr size_t kMaxRequestBytes = 16384;

std::unique_ptr<addrinfo, void (*)(addrinfo*)> parsed(const std::string& address, int port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const bool is_valid =
      getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) == 0;
  return {is_valid ? found : nullptr, freeaddrinfo};
}

FileDescriptor listen_on(const std::string& address, int port) {
  const auto place = parsed(address, port);
  FileDescriptor listener(socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // Or a resumed run could not have its port back for a minute.
  const int yes = 1;
  if (!listener || setsockopt(listener.number(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(listener.number(), place->ai_addr, place->ai_addrlen) != 0 ||
      listen(listener.number(), kMaxConnections) != 0) {
    const int error = errno;
    throw std::system_error(error, std::generic_category(),
                            fmt::format("cannot listen on {}, port {}", address, port));
  }
  return listener;
}

}  // namespace

struct PageServer::Connection {
  FileDescriptor socket;
  std::string request{};
  // What is left to send, once the request is whole.
  std::string response{};
};

PageServer::PageServer(const std::string& address, int port, Page page)
    : page_(std::move(page)), listener_(listen_on(address, port)), thread_([this] { serve(); }) {}

PageServer::~PageServer() {
  shutdown(stop_.second.number(), SHUT_RDWR);
  thread_.join();
}

bool PageServer::is_address(const std::string& text) { return parsed(text, 0) != nullptr; }

int PageServer::port() const {
  // The port lies at the same place in an address of IPv4.
  sockaddr_in6 own{};
  socklen_t size = sizeof own;
  common::check_syscall(getsockname(listener_.number(), reinterpret_cast<sockaddr*>(&own), &size),
                        "getsockname");
  return ntohs(own.sin6_port);
}

void PageServer::serve() const {
  std::list<Connection> connections;
  while (true) {
    std::vector<pollfd> watched{{stop_.first.number(), POLLIN, 0}, {listener_.number(), POLLIN, 0}};
    for (const Connection& each : connections) {
      const auto events = static_cast<short>(each.response.empty() ? POLLIN : POLLOUT);
      watched.push_back({each.socket.number(), events, 0});
    }
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[0].revents != 0) return;

    auto each = connections.begin();
    for (size_t i = 2; i < watched.size(); ++i) {
      each = watched[i].revents == 0 || advance(*each) ? std::next(each) : connections.erase(each);
    }
    if (watched[1].revents == 0) continue;
    if (connections.size() == kMaxConnections) connections.pop_front();
    FileDescriptor socket(
        accept4(listener_.number(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) connections.push_back({std::move(socket)});
  }
}

bool PageServer::advance(Connection& connection) const {
  auto& [socket, request, response] = connection;
  if (response.empty()) {
    std::array<char, 4096> block{};
    const ssize_t size = recv(socket.number(), block.data(), block.size(), 0);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    request.append(block.data(), size);
    if (request.find("\r\n\r\n") != std::string::npos) response = response_to(request);
    return request.size() <= kMaxRequestBytes;
  }
  const ssize_t size = send(socket.number(), response.data(), response.size(), MSG_NOSIGNAL);
  if (size < 0) return errno == EAGAIN;
  return !response.erase(0, size).empty();
}

std::string PageServer::response_to(std::string_view request) const {
  const std::string wanted = "GET " + page_.path;
  const bool is_found = request.starts_with(wanted + ' ') || request.starts_with(wanted + '?');
  const std::string body = is_found ? page_.make() : fmt::format("Only {} is served.\n", wanted);
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: close\r\n\r\n{}",
      is_found ? "200 OK" : "404 Not Found", page_.content_type, body.size(), body);
}

}  // namespace loggers
