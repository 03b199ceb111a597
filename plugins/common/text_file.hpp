// Text files, which may be compressed.
#pragma once

#include <textio/line_reader.hpp>

namespace common {

// Unpacks gzip and zstd, going by the first bytes and not the name.
textio::Stream open_unpacked(const std::string& path);

inline textio::LineReader open_lines(const std::string& path) {
  return {path, open_unpacked(path)};
}

}  // namespace common
