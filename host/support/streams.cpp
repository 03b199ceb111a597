#include "host/support/streams.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "host/support/error.hpp"

namespace trainhost {

void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // `open` returns the lowest free descriptor, which is this one.
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void flush_stdout() {
  if (std::fflush(stdout) != 0) fail("cannot write to stdout: {}", errno_text());
  if (std::ferror(stdout) != 0) fail("cannot write to stdout");
}

}  // namespace trainhost
