#pragma once

#include <string>

#include "host/tensor/collectives.hpp"

namespace trainhost {

// This machine's address on the route to `host`.
std::string address_towards(const std::string& host);

struct Server {
  Store store;
  int port;
};

// Serves the store that ranks will look for at `host`. If that is a loopback address, nobody else
// can reach it, and a port of 0 takes any free one.
Server serve_store(const std::string& host, int port);

}  // namespace trainhost
