#pragma once

#include <cstdint>

namespace trainhost {

// While it lives, phases, calls of plugins and this thread's ATen operators go into the trace.
class Tracing {
 public:
  Tracing();
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();

 private:
  uint64_t callback_;
};

}  // namespace trainhost
