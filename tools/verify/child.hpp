#pragma once

#include <functional>

#include "host/support/files.hpp"

namespace trainhost::verify {

// Runs work in child processes, so that a plugin's crash or hang is only a finding.
struct Children {
  // Where a child's output goes.
  fs::path folder;
  double seconds_each;

  // Returns what `work` returns. If it throws, crashes, hangs or spoils the exit, this throws with
  // what it said: a TH_ERROR_INPUT if it ended with the exit code 2.
  std::string run(const std::function<std::string()>& work) const;

  // All that the last one printed.
  std::string last_output() const { return read_file(folder / "log"); }
};

}  // namespace trainhost::verify
