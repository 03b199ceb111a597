// A file's bytes, with its compression and its encoding undone.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

namespace datasets {

// The cause alone: the catcher knows the file and the line.
struct StreamError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Appends at least one byte, or returns false at the end.
  virtual bool append_to(std::string& bytes) = 0;
};

// Unpacks gzip and zstd, and turns UTF-16 into UTF-8, going by the first bytes and not the name.
// A byte order mark comes out as UTF-8's.
std::unique_ptr<ByteStream> open_text(const std::string& path);

}  // namespace datasets
