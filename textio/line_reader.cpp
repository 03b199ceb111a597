#include <fmt/format.h>

#include <algorithm>
#include <textio/line_reader.hpp>
#include <trainhost/error.hpp>
#include <trainhost/limits.hpp>

namespace textio {
namespace {

bool has_several_inner_returns(std::string_view line) {
  return std::ranges::count(line.substr(0, line.find_last_not_of("\r\n") + 1), '\r') > 1;
}

}  // namespace

void Position::fail(std::string_view cause) const {
  throw th::InputError(fmt::format("{}: {}", place(), cause));
}

LineReader::LineReader(std::string name, Stream bytes)
    : name_(std::move(name)), text_(decode(std::move(bytes))) {}

std::string LineReader::place() const { return fmt::format("{}:{}", name_, number_); }

std::optional<std::string_view> LineReader::next() {
  ++number_;
  const size_t end = find_line_end();
  const bool is_last = end == std::string::npos;
  std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
  start_ = is_last ? buffer_.size() : end + 1;
  // In concatenated files, a byte order mark may start any line.
  while (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (is_last && line.ends_with('\n')) line.remove_suffix(1);
  if (is_last && line.empty()) {
    --number_;
    return std::nullopt;
  }
  // A line ends in two CRs if a program wrote CRLF to a file in text mode on Windows.
  while (line.ends_with('\r')) line.remove_suffix(1);
  // NUL is valid UTF-8, and mined text has a stray one now and then.
  if (line.starts_with('\0') || std::ranges::count(line, '\0') > 1) {
    fail(
        "there are NUL bytes: the file is binary, damaged, or UTF-16 with no byte order mark; save "
        "it as UTF-8");
  }
  return line;
}

size_t LineReader::find_line_end() {
  for (size_t searched = start_;;) {
    const size_t end = buffer_.find(line_end_, searched);
    const bool is_too_long = std::min(end, buffer_.size()) - start_ > th::kMaxTextBytes;
    if (!is_too_long) {
      // An editor may have added one line feed to the end of a text that has no other.
      const bool may_be_added = number_ == 1 && line_end_ == '\n' && end + 1 == buffer_.size() &&
                                has_several_inner_returns(buffer_);
      if (end != std::string::npos && !may_be_added) return end;
      searched = std::min(end, buffer_.size()) - start_;
      if (read_more()) continue;
    }
    // In a text with no line feed, CR ends the lines, as it did on old Macs.
    if (number_ == 1 && line_end_ == '\n' && buffer_.find('\r') < end) {
      line_end_ = '\r';
      searched = start_;
      continue;
    }
    if (is_too_long) fail("the line " + th::too_long());
    return end;
  }
}

bool LineReader::read_more() {
  buffer_.erase(0, start_);
  start_ = 0;
  try {
    return text_->append_to(buffer_);
  } catch (const StreamError& error) {
    fail(error.what());
  }
}

}  // namespace textio
