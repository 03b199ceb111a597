#pragma once

#include "host/support/files.hpp"

namespace download {

namespace fs = std::filesystem;

// A file on the Hub.
struct Remote {
  std::string name;
  std::string url;
  std::string token;
  // For a large file, its SHA-256.
  std::string etag;
  uint64_t size = 0;
};

// Downloads it to `path`, by way of PATH.incomplete, from which a later call goes on.
void fetch_blob(const Remote& remote, const fs::path& path);

}  // namespace download
