#pragma once

#include <string>
#include <vector>

namespace rewards {

struct Subprocess {
  // The program, which is looked up on PATH, and its arguments.
  std::vector<std::string> words;
  std::string folder;
  double timeout_seconds;

  // Runs it to its end with this standard input, and returns its standard output. Its standard
  // error is ours. Throws if it cannot start, exits with an error or takes too long.
  std::string run(std::string_view input) const;
};

}  // namespace rewards
