#include "host/support/messages.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <future>

#include "host/support/secrets.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

std::atomic<bool> keep_stack_traces = false;
std::atomic<bool> failed_late = false;
std::atomic<int> own_rank = 0;
thread_local int mutes = 0;

void print(std::string_view prefix, std::string_view text) {
  if (!keep_stack_traces) text = text.substr(0, text.find("\nException raised from"));
  // On a terminal, a logger's progress bar may occupy the current line.
  const char* clear_line = isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "";
  std::fputs(fmt::format("{}{}{}\n", clear_line, prefix, printable(redact_urls(text))).c_str(),
             stderr);
}

std::string rank_prefix() { return own_rank == 0 ? "" : fmt::format("rank {}: ", own_rank.load()); }

}  // namespace

void print_message(std::string_view prefix, std::string_view text) {
  if (mutes > 0) return;
  if (own_rank == 0) {
    print(prefix, text);
  } else if (keep_stack_traces) {
    print(std::string(prefix) + rank_prefix(), text);
  }
}

MutedMessages::MutedMessages() { ++mutes; }

MutedMessages::~MutedMessages() { --mutes; }

void note_on_any_rank(std::string_view text) { print(rank_prefix(), text); }

void warn_on_any_rank(std::string_view text) { print("warning: " + rank_prefix(), text); }

void explain_if_slow(std::string_view awaited, const std::function<void()>& wait) {
  std::future<void> done = std::async(std::launch::async, wait);
  if (done.wait_for(std::chrono::seconds(10)) == std::future_status::timeout) {
    note_on_any_rank(fmt::format("waiting for {}", awaited));
  }
  done.get();
}

void print_error(std::string_view text) { print("error: ", text); }

void set_verbose(bool verbose) { keep_stack_traces = verbose; }

void set_message_rank(int rank) { own_rank = rank; }

void report_late_failure(std::string_view text) {
  print_error(text);
  failed_late = true;
}

bool had_late_failure() { return failed_late; }

}  // namespace trainhost
