#include <string_view>

#include "host/cli/command.hpp"
#include "host/support/signals.hpp"

namespace {

// Initialising LibTorch takes a good part of a second before `main`. A run that a scheduler signals
// in that time must still exit with the code that gets it requeued.
void handle_early_signals(int argc, char** argv, char** /*environment*/) {
  if (argc > 1 && std::string_view(argv[1]) == "run") trainhost::exit_on_signals();
}

[[gnu::used, gnu::section(".preinit_array")]] auto* const before_libraries = &handle_early_signals;

}  // namespace

int main(int argc, char** argv) { return trainhost::run_command_line({argv + 1, argv + argc}); }
