// Reads the file that an option names.
#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <trainhost/error.hpp>

namespace tokenizers {

inline std::string read_option_file(const char* option, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    throw th::OptionError(option, "cannot read the file " + path);
  }
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

}  // namespace tokenizers
