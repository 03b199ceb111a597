// What the host tells the user. It all goes to stderr, and may come from any thread.
#pragma once

#include <functional>

#include "host/support/error.hpp"

namespace trainhost {

void print_message(std::string_view prefix, std::string_view text);
void print_error(std::string_view text);

template <class... Arguments>
void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  print_message("", fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class... Arguments>
void warn(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  print_message("warning: ", fmt::format(format, std::forward<Arguments>(arguments)...));
}

// While it lives, this thread's notes and warnings are dropped.
class MutedMessages {
 public:
  MutedMessages();
  MutedMessages(const MutedMessages&) = delete;
  MutedMessages& operator=(const MutedMessages&) = delete;
  ~MutedMessages();
};

// These print on every rank, for what only that rank can know.
void note_on_any_rank(std::string_view text);
void warn_on_any_rank(std::string_view text);

// Runs `wait`. If that takes more than a few seconds, says what the process is waiting for.
void explain_if_slow(std::string_view awaited, const std::function<void()>& wait);

// Keeps the stack traces that LibTorch puts in its messages.
void set_verbose(bool verbose);
// Ranks have the same things to say, so all but the first keep to errors, unless they are verbose.
void set_message_rank(int rank);

// For a failure that cannot be thrown, as in a destructor. The process will exit with 1.
void report_late_failure(std::string_view text);
bool had_late_failure();

}  // namespace trainhost
