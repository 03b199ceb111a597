// Bytes that come a chunk at a time.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace textio {

inline constexpr size_t kChunkBytes = size_t{1} << 16U;

// Its message has only the cause. Whoever catches it adds the file and the line.
struct StreamError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class ByteStream {
 public:
  ByteStream() = default;
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  virtual ~ByteStream() = default;

  // Appends at least one byte, or returns false at the end.
  virtual bool append_to(std::string& bytes) = 0;
};

using Stream = std::unique_ptr<ByteStream>;

// Throws an InputError that names the file.
Stream open_file(const std::string& path);
// Returns input as soon as it arrives, without waiting for a whole chunk.
Stream standard_input();
// Gives `bytes`, and then those of `rest` if there is one.
Stream from_memory(std::string bytes, Stream rest = nullptr);

// The text in `bytes`, as valid UTF-8. A byte order mark names the encoding, and is kept. Without
// one, the bytes must be UTF-8.
Stream decode(Stream bytes);

}  // namespace textio
