// XXH3-128 as hex. It tells contents apart and finds damage; it is no defence against forgery.
#pragma once

#include <string>
#include <string_view>

#include "host/support/files.hpp"

namespace trainhost {

std::string hash_of(std::string_view bytes);
std::string hash_of_file(const fs::path& path);

}  // namespace trainhost
