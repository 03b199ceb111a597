#include "host/cli/lines.hpp"

#include <poll.h>
#include <unistd.h>

#include <textio/line_reader.hpp>
#include <trainhost/limits.hpp>
#include <vector>

#include "host/support/error.hpp"
#include "host/support/streams.hpp"

namespace trainhost {
namespace {

bool is_input_waiting(const textio::LineReader& input) {
  pollfd descriptor{.fd = STDIN_FILENO, .events = POLLIN};
  return input.has_buffered_line() || poll(&descriptor, 1, 0) > 0;
}

}  // namespace

void for_each_batch_of_lines(size_t batch_size, const LineVisitor& visit,
                             const std::function<void()>& before_waiting) {
  textio::LineReader input("stdin", textio::standard_input());
  std::vector<std::string> lines;
  size_t first = 0;
  size_t bytes = 0;
  const auto flush = [&] {
    if (!lines.empty()) visit(lines, first);
    flush_stdout();
    first += lines.size();
    lines.clear();
    bytes = 0;
  };
  while (const auto line = input.next()) {
    if (bytes + line->size() > th::kMaxTextBytes) flush();
    bytes += lines.emplace_back(*line).size();
    const bool must_wait = !is_input_waiting(input);
    if (lines.size() == batch_size || must_wait) flush();
    if (must_wait) before_waiting();
  }
  flush();
}

void print_line(std::string_view text) { fmt::print("{}\n", text); }

}  // namespace trainhost
