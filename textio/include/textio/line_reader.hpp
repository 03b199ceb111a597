// Reads a text by lines, whatever its line endings and byte order mark: see docs/datasets.md.
#pragma once

#include <optional>
#include <textio/byte_stream.hpp>

namespace textio {

inline constexpr std::string_view kByteOrderMark = "\uFEFF";

// A reader that can report its position in error messages.
class Position {
 public:
  virtual ~Position() = default;

  // The position of what was read last, as in "train.txt:12".
  virtual std::string place() const = 0;
  // Throws an InputError that starts with the place.
  [[noreturn]] void fail(std::string_view cause) const;
};

class LineReader : public Position {
 public:
  // `name` is what messages call the text.
  LineReader(std::string name, Stream bytes);

  // The next line as valid UTF-8, without its ending. It is valid until the next call.
  std::optional<std::string_view> next();
  // Whether a whole line has been read ahead.
  bool has_buffered_line() const { return buffer_.find(line_end_, start_) != std::string::npos; }

  const std::string& name() const { return name_; }
  // The number of the line that was read last, from 1.
  size_t number() const { return number_; }
  std::string place() const override;

 private:
  // The offset of the next line end in `buffer_`, which grows until there is one or the text ends.
  size_t find_line_end();
  bool read_more();

  std::string name_;
  Stream text_;
  char line_end_ = '\n';
  std::string buffer_;
  size_t start_ = 0;
  size_t number_ = 0;
};

}  // namespace textio
