// What is not training is left to helper programs, as git does: the bundled ones in
// lib/trainhost/helper, and any `trainhost-NAME` on the PATH. Each gets this program's path in the
// variable TRAINHOST, and ends with one of its exit codes.
#pragma once

#include <optional>

#include "host/support/files.hpp"

namespace trainhost {

// lib/trainhost, wherever the installation has been moved.
fs::path bundled_folder();

std::optional<fs::path> find_helper(const std::string& name);

// Replaces this process with the helper.
[[noreturn]] void exec_helper(const std::string& name, std::vector<std::string> arguments);

// Runs a helper and returns its stdout. If it fails, it has printed why, and this gives nothing.
std::optional<std::string> helper_output(const std::string& name,
                                         std::vector<std::string> arguments);

}  // namespace trainhost
