#include "host/support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <cmath>
#include <numeric>
#include <utility>

namespace trainhost {
namespace {

// The length of the character that `text` starts with, or 0 if it is not UTF-8.
size_t character_length(std::string_view text) {
  namespace utf = boost::locale::utf;
  const char* end = text.data();
  const utf::code_point point = utf::utf_traits<char>::decode(end, text.data() + text.size());
  return point == utf::illegal || point == utf::incomplete ? 0 : end - text.data();
}

// Swapping two neighbours, the commonest typo, counts as one edit.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above;
  for (size_t i = 1; i <= from.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) parts.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

bool is_blank(std::string_view text) {
  return text.find_first_not_of(" \t\r\n\v\f") == std::string_view::npos;
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const auto first = static_cast<unsigned char>(text[0]);
    const bool escaped = length == 0 || (std::iscntrl(first) != 0 && first != '\n');
    shown += escaped ? fmt::format("\\x{:02x}", first) : std::string(text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

std::string one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    if (letter == '\n' || letter == '\r') {
      line += letter == '\n' ? "\\n" : "\\r";
    } else {
      line += letter;
    }
  }
  return line;
}

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  if (known.empty()) return "There is none.";
  const auto distance = [&](const std::string& each) { return edit_distance(name, each); };
  const std::string& closest = *std::ranges::min_element(known, {}, distance);
  if (distance(closest) <= (name.size() > 2 ? 2U : 1U)) {
    return fmt::format("Did you mean '{}'?", closest);
  }
  return fmt::format("Choose from: {}.", fmt::join(known, ", "));
}

std::string with_commas(int64_t number) { return fmt::to_string(fmt::group_digits(number)); }

std::string as_bytes(double bytes) {
  constexpr std::array kUnits{"kB", "MB", "GB", "TB"};
  const size_t unit =
      std::clamp<size_t>(static_cast<size_t>(std::log10(bytes + 1) / 3), 1, kUnits.size());
  return fmt::format("{:.1f} {}", bytes / std::pow(1000.0, unit), kUnits[unit - 1]);
}

std::string as_duration(double seconds) {
  if (seconds < 120) return fmt::format("{:.1f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.1f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace trainhost
