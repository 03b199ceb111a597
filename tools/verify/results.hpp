// What a run left in its folder, but for all that depends on the clock.
#pragma once

#include <optional>

#include "host/support/files.hpp"

namespace trainhost::verify {

// The earliest thing that two finished runs differ in, such as "train/loss at step 3".
std::optional<std::string> first_difference(const fs::path& run, const fs::path& other);

std::optional<double> first_loss(const fs::path& run);

}  // namespace trainhost::verify
