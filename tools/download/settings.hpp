#pragma once

#include "host/support/files.hpp"

namespace download {

namespace fs = std::filesystem;

// What huggingface_hub's environment variables say.
struct Settings {
  static Settings from_environment();

  // Without a slash at its end.
  std::string endpoint;
  // Empty if none is to be sent.
  std::string token;
  fs::path cache;
  bool is_offline;
  bool shows_progress;
  bool uses_symlinks;
  double metadata_timeout_seconds;
  double download_timeout_seconds;
};

}  // namespace download
