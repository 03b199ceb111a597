#include "loggers/terminal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "common/environment.hpp"
#include "common/unicode.hpp"

namespace loggers {
namespace {

constexpr size_t kMinBarColumns = 10;
constexpr size_t kMaxBarColumns = 40;

bool shows_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = env::get(name);
    if (!locale.empty()) return locale.ends_with("-8") || locale.ends_with("utf8");
  }
  return false;
}

std::string bar(double share, size_t columns) {
  static const bool utf8 = shows_utf8();
  const auto filled = static_cast<size_t>(share * static_cast<double>(columns));
  std::string text;
  for (size_t i = 0; i < columns; ++i) {
    if (utf8) {
      text += i < filled ? "█" : "░";
    } else {
      text += i < filled ? '#' : '-';
    }
  }
  return text;
}

// C1 controls, line separators, and the marks that reorder the text after them.
bool is_unsafe_in_terminal(char32_t code) {
  return (code >= 0x80 && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

bool can_redraw() { return isatty(STDERR_FILENO) != 0 && env::get("TERM") != "dumb"; }

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

std::string escaped(std::string_view text) {
  std::string safe;
  unicode::for_each_character(text, [&](const unicode::Character& character) {
    const auto code = static_cast<uint32_t>(character.code);
    if (!character.valid || (code < 0x20 && code != '\t') || code == 0x7F) {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(character.bytes[0]));
    } else if (is_unsafe_in_terminal(code)) {
      safe += fmt::format("\\u{:04x}", code);
    } else {
      safe += character.bytes;
    }
  });
  return safe;
}

std::string short_count(double count) {
  for (const char* unit : {"", "k", "M"}) {
    if (count < 999.5) return fmt::format("{:.3g}{}", count, unit);
    count /= 1000;
  }
  return fmt::format("{:.3g}G", count);
}

std::string clock_time(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string progress_line(std::string_view label, double share, std::vector<std::string> details,
                          size_t columns) {
  // Some terminals wrap as soon as the last column is written.
  const size_t room = columns - 1;
  details.emplace(details.begin(), label);
  const auto line = [&] { return fmt::to_string(fmt::join(details, "  ")); };
  if (const size_t used = line().size() + 2; used + kMinBarColumns <= room) {
    // In steps of ten, so that the bar holds still as the figures change their length.
    const size_t bar_columns = std::min(kMaxBarColumns, (room - used) / 10 * 10);
    details.insert(details.begin() + 1, bar(std::clamp(share, 0.0, 1.0), bar_columns));
    return line();
  }
  while (details.size() > 1 && line().size() > room) details.pop_back();
  return line().substr(0, room);
}

}  // namespace loggers
