#include "host/support/messages.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "host/support/text.hpp"

namespace trainhost {
namespace {

std::atomic<bool> keep_stack_traces = false;
std::atomic<bool> failed_late = false;
std::atomic<int> own_rank = 0;

void print(std::string_view prefix, std::string_view text) {
  if (!keep_stack_traces) text = text.substr(0, text.find("\nException raised from"));
  // On a terminal, a logger's progress bar may occupy the current line.
  const char* clear_line = isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "";
  std::fputs(fmt::format("{}{}{}\n", clear_line, prefix, printable(text)).c_str(), stderr);
}

}  // namespace

void print_message(std::string_view prefix, std::string_view text) {
  if (own_rank == 0) {
    print(prefix, text);
  } else if (keep_stack_traces) {
    print(fmt::format("{}rank {}: ", prefix, own_rank.load()), text);
  }
}

void warn_on_any_rank(std::string_view text) {
  print(own_rank == 0 ? "warning: " : fmt::format("warning: rank {}: ", own_rank.load()), text);
}

void print_error(std::string_view text) { print("error: ", text); }

void set_verbose(bool verbose) { keep_stack_traces = verbose; }

void speak_as_rank(int rank) { own_rank = rank; }

void report_late_failure(std::string_view text) {
  print_error(text);
  failed_late = true;
}

bool had_late_failure() { return failed_late; }

}  // namespace trainhost
