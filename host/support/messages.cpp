#include "host/support/messages.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "host/support/text.hpp"

namespace trainhost {
namespace {

std::atomic<bool> keep_stack_traces = false;
std::atomic<bool> failed_late = false;

}  // namespace

void print_message(std::string_view prefix, std::string_view text) {
  if (!keep_stack_traces) text = text.substr(0, text.find("\nException raised from"));
  // On a terminal, a logger's progress bar may occupy the current line.
  const char* clear_line = isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "";
  std::fputs(fmt::format("{}{}{}\n", clear_line, prefix, printable(text)).c_str(), stderr);
}

void set_verbose(bool verbose) { keep_stack_traces = verbose; }

void report_late_failure(std::string_view text) {
  print_message("error: ", text);
  failed_late = true;
}

bool had_late_failure() { return failed_late; }

}  // namespace trainhost
