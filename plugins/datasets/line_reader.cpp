#include "datasets/line_reader.hpp"

#include <fmt/format.h>

#include <trainhost/error.hpp>

#include "tokenizers/unicode.hpp"

namespace datasets {
namespace {

constexpr std::string_view kByteOrderMark = "\uFEFF";

}  // namespace

LineReader::LineReader(std::string path) : path_(std::move(path)) {
  try {
    stream_ = open_text(path_);
  } catch (const StreamError& error) {
    throw th::InputError(fmt::format("{}: {}", path_, error.what()));
  }
}

std::optional<std::string_view> LineReader::next() {
  ++number_;
  const size_t end = find_line_feed();
  const bool last = end == std::string::npos;
  std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
  start_ = last ? buffer_.size() : end + 1;
  if (number_ == 1 && line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (last && line.empty()) {
    --number_;
    return std::nullopt;
  }

  if (line.ends_with('\r')) {
    line.remove_suffix(1);
    if (number_ == 1 && last && line.find('\r') != std::string_view::npos) {
      fail("the lines end in CR alone; save the file with LF or CRLF");
    }
  }
  if (const auto at = unicode::first_invalid_byte(line)) {
    fail(fmt::format("invalid UTF-8 at byte {} of the line (0x{:02X}); save the file as UTF-8",
                     *at + 1, static_cast<unsigned char>(line[*at])));
  }
  return line;
}

void LineReader::fail(std::string_view cause) const {
  throw th::InputError(fmt::format("{}:{}: {}", path_, number_, cause));
}

size_t LineReader::find_line_feed() {
  for (size_t searched = start_;;) {
    const size_t end = buffer_.find('\n', searched);
    if (std::min(end, buffer_.size()) - start_ > kMaxRecordBytes) {
      fail(fmt::format("the line is longer than the limit of {} MiB", kMaxRecordMebibytes));
    }
    if (end != std::string::npos) return end;
    buffer_.erase(0, start_);
    start_ = 0;
    searched = buffer_.size();
    try {
      if (!stream_->append_to(buffer_)) return end;
    } catch (const StreamError& error) {
      fail(error.what());
    }
  }
}

}  // namespace datasets
