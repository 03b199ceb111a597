#include "tests/simulated_gpu/trace.hpp"

#include <c10/util/Exception.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace simulated_gpu {

namespace {

const char* trace_path() {
  static const char* const path = std::getenv("SIMULATED_GPU_TRACE");
  return path;
}

}  // namespace

bool is_tracing() { return trace_path() != nullptr; }

void trace(std::string_view event, std::string_view subject) {
  if (!is_tracing()) return;
  const char* const path = trace_path();
  static const int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  // One write for each line keeps the lines of several threads and ranks apart.
  const std::string line = c10::str(event, ' ', subject, '\n');
  TORCH_CHECK(write(file, line.data(), line.size()) == std::ssize(line),
              "simulated GPU: cannot write to ", path);
}

}  // namespace simulated_gpu
