#include "host/cli/lines.hpp"

#include <iostream>
#include <vector>

#include "host/support/error.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"

namespace trainhost {

void for_each_batch_of_lines(size_t batch_size, const LineVisitor& visit) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::ios::sync_with_stdio(false);  // Else cin cannot tell whether input is waiting.
  std::vector<std::string> lines;
  size_t first = 0;
  const auto flush = [&] {
    if (!lines.empty()) visit(lines, first);
    std::fflush(stdout);
    first += lines.size();
    lines.clear();
  };
  for (std::string line; std::getline(std::cin, line);) {
    if (first + lines.size() == 0 && line.starts_with(kByteOrderMark)) {
      line.erase(0, kByteOrderMark.size());
    }
    if (first + lines.size() == 0 && has_utf16_mark(line)) {
      refuse("the input is UTF-16. Pass it through: iconv -f UTF-16 -t UTF-8");
    }
    if (line.ends_with('\r')) line.pop_back();
    lines.push_back(line);
    if (lines.size() == batch_size || std::cin.rdbuf()->in_avail() <= 0) flush();
  }
  flush();
}

void print_line(std::string_view text) { fmt::print("{}\n", text); }

void warn_of_line(size_t line, const std::string& what) { warn("line {}: {}", line + 1, what); }

}  // namespace trainhost
