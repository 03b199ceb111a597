#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

struct ScratchFile {
  explicit ScratchFile(const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }
  ~ScratchFile() { unlink(path.c_str()); }

  std::string path = std::filesystem::temp_directory_path() / (std::to_string(getpid()) + ".txt");
};
