// JSON objects, one after another or in an array. Each is cut out of the stream and parsed alone.
#include <fmt/format.h>

#include <cstring>
#include <trainhost/limits.hpp>

#include "common/rows/formats.hpp"
#include "common/text_file.hpp"

namespace rows {
namespace {

// Python's json module writes these, though JSON has no such numbers. They read as null.
void replace_non_finite(std::string& json) {
  for (const std::string_view word : {"NaN", "-Infinity", "Infinity"}) {
    if (json.ends_with(word)) json.replace(json.size() - word.size(), word.size(), "null");
  }
}

// The parser's message, without its position and its excerpt of the input, which may be huge.
std::string_view cause_of(const Json::parse_error& error) {
  std::string_view cause = error.what();
  cause = cause.substr(0, cause.find("; last read"));
  const size_t dash = cause.find(" - ");
  return dash == std::string_view::npos ? cause : cause.substr(dash + 3);
}

class JsonReader : public Reader {
 public:
  JsonReader(const std::string& path, const Request& request)
      : path_(path), text_(textio::decode(common::open_unpacked(path))), skip_(request.skip) {}

  std::optional<Json> next() override {
    if (!skip_to_value()) return std::nullopt;
    Json row = parse(read_value_text());
    if (!row.is_object()) {
      fail(fmt::format("found a JSON {}, but each row must be an object", row.type_name()));
    }
    return row;
  }

  std::string place() const override { return fmt::format("{}:{}", path_, row_line_); }

 private:
  // What is left of the current chunk, or else the next. It is empty at the end.
  std::string_view unread() {
    if (at_ == chunk_.size()) {
      chunk_.clear();
      at_ = 0;
      try {
        text_->append_to(chunk_);
      } catch (const textio::StreamError& error) {
        row_line_ = line_;
        fail(error.what());
      }
    }
    return std::string_view(chunk_).substr(at_);
  }

  // Skips white space, commas and the array's brackets. Returns false at the end of the file.
  bool skip_to_value() {
    for (std::string_view rest; !(rest = unread()).empty(); ++at_) {
      const char letter = rest.front();
      if (rest.starts_with(textio::kByteOrderMark)) {
        at_ += textio::kByteOrderMark.size() - 1;
      } else if (letter == '\n') {
        if (is_line_blank_ && !in_array_) skip_("blank line");
        is_line_blank_ = true;
        ++line_;
      } else if (letter == (in_array_ ? ']' : '[')) {
        in_array_ = !in_array_;
        is_line_blank_ = false;
      } else if (const size_t filler = std::strspn(&chunk_[at_], " \t\r,"); filler > 0) {
        at_ += filler - 1;
      } else {
        row_line_ = line_;
        is_line_blank_ = false;
        return true;
      }
    }
    row_line_ = line_;
    if (in_array_) fail("the JSON array is unfinished; the file may be cut short");
    return false;
  }

  // Returns the text of the next value. If that is invalid JSON, it returns enough for the parser
  // to report the error.
  std::string read_value_text() {
    std::string json;
    int depth = 0;
    bool in_string = false;
    bool is_escaped = false;
    while (at_ < chunk_.size() || !unread().empty()) {
      const char letter = chunk_[at_];
      if (letter == '\n' && (in_string || depth == 0)) break;
      if (!in_string && depth == 0 && !json.empty() && (letter == ',' || letter == ']')) break;
      ++at_;
      json += letter;
      if (json.size() > th::kMaxTextBytes) fail("the JSON of this row " + th::too_long());
      if (in_string) {
        in_string = is_escaped || letter != '"';
        is_escaped = !is_escaped && letter == '\\';
      } else if (letter == '"') {
        in_string = true;
      } else if (letter == '\n') {
        ++line_;
      } else if (letter == '{' || letter == '[') {
        if (++depth > th::kMaxJsonDepth) fail("the JSON " + th::too_deep());
      } else if (letter == '}' || letter == ']') {
        if (--depth <= 0) break;
      } else if (letter == 'N' || letter == 'y') {
        replace_non_finite(json);
      }
    }
    return json;
  }

  Json parse(std::string_view json) {
    try {
      return Json::parse(json);
    } catch (const Json::parse_error& error) {
      if (error.byte > json.size()) fail("the JSON is unfinished");
      const std::string_view read = json.substr(0, error.byte - 1);
      const size_t lines = std::ranges::count(read, '\n');
      fail(fmt::format("invalid JSON{}: {}",
                       lines == 0 ? "" : fmt::format(" in line {}", row_line_ + lines),
                       cause_of(error)));
    } catch (const Json::out_of_range&) {
      fail("a number is too large");
    }
  }

  std::string path_;
  textio::Stream text_;
  std::function<void(const char*)> skip_;
  std::string chunk_;
  size_t at_ = 0;
  size_t line_ = 1;
  size_t row_line_ = 1;
  bool is_line_blank_ = true;
  bool in_array_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_json(const std::string& path, const Request& request) {
  return std::make_unique<JsonReader>(path, request);
}

}  // namespace rows
