// The lines of a text file, the same however it was saved: see docs/datasets.md.
#pragma once

#include <optional>
#include <string_view>

#include "datasets/byte_stream.hpp"

namespace datasets {

// For a line, and for a record that is made of several.
inline constexpr size_t kMaxRecordMebibytes = 64;
inline constexpr size_t kMaxRecordBytes = kMaxRecordMebibytes << 20;

class LineReader {
 public:
  explicit LineReader(std::string path);

  // The next line as valid UTF-8, without its ending. It is valid until the next call.
  std::optional<std::string_view> next();

  const std::string& path() const { return path_; }
  // The number of the line that was read last, from 1.
  size_t number() const { return number_; }

  // Throws an InputError that names the file and that line.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  // The offset of the next line feed in `buffer_`, which grows until there is one or the file ends.
  size_t find_line_feed();

  std::string path_;
  std::unique_ptr<ByteStream> stream_;
  std::string buffer_;
  size_t start_ = 0;
  size_t number_ = 0;
};

}  // namespace datasets
