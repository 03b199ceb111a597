#include "host/parallel/network.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <unistd.h>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

// Connecting a datagram socket sends nothing, but makes the kernel choose the route.
std::optional<std::string> own_end_towards(const addrinfo& target) {
  sockaddr_storage own{};
  socklen_t size = sizeof(own);
  auto* address = reinterpret_cast<sockaddr*>(&own);
  std::array<char, NI_MAXHOST> name{};
  const int probe = socket(target.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool is_found =
      connect(probe, target.ai_addr, target.ai_addrlen) == 0 &&
      getsockname(probe, address, &size) == 0 &&
      getnameinfo(address, size, name.data(), name.size(), nullptr, 0, NI_NUMERICHOST) == 0;
  close(probe);
  return is_found ? std::optional<std::string>(name.data()) : std::nullopt;
}

}  // namespace

std::string address_towards(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), "9", &hints, &found)) {
    refuse("cannot find '{}', the machine of rank 0: {}", host, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (std::optional<std::string> own = own_end_towards(*each)) return *own;
  }
  refuse("there is no route to '{}', the machine of rank 0", host);
}

Server serve_store(const std::string& host, int port) {
  if (host != "127.0.0.1" && host != "localhost") return {Store::serve(host, port, {}), port};
  sockaddr_in loopback{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  auto* address = reinterpret_cast<sockaddr*>(&loopback);
  socklen_t size = sizeof(loopback);
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int reuse = 1;
  if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof(reuse)) != 0 ||
      bind(listener, address, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, address, &size) != 0) {
    refuse("cannot listen on {}:{}: {}. Set another MASTER_PORT.", host, port, errno_text());
  }
  port = ntohs(loopback.sin_port);
  return {Store::serve(host, port, listener), port};
}

}  // namespace trainhost
