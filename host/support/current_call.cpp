#include "host/support/current_call.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

namespace trainhost {
namespace {

std::string crash_prefix;

// For a signal handler: it makes one write, and allocates nothing.
void report_crash(int number) {
  if (CurrentCall::function() != nullptr) {
    std::array<char, 512> line{};
    size_t size = 0;
    for (const char* part :
         {"error: ", crash_prefix.c_str(), "the ", CurrentCall::plugin(),
          number == SIGABRT ? " aborted in " : " crashed in ", CurrentCall::function(), "\n"}) {
      for (; *part != '\0' && size < line.size(); ++part) line[size++] = *part;
    }
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), size);
  }
  std::raise(number);
}

}  // namespace

void name_crashes(std::string prefix) {
  crash_prefix = std::move(prefix);
  struct sigaction action{};
  action.sa_handler = report_crash;
  action.sa_flags = SA_RESETHAND;
  for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    sigaction(number, &action, nullptr);
  }
}

}  // namespace trainhost
