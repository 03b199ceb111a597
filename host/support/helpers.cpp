#include "host/support/helpers.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

// The host's program, also in a bundled helper that links the host's library.
fs::path this_program() {
  fs::path own = fs::read_symlink("/proc/self/exe");
  if (!own.parent_path().parent_path().string().ends_with("/lib/trainhost")) return own;
  return (own.parent_path() / "../../../bin/trainhost").lexically_normal();
}

// Puts the program before `arguments`, and points into them.
std::vector<char*> command_line(const std::string& name, std::vector<std::string>& arguments) {
  const std::optional<fs::path> program = find_helper(name);
  if (!program) {
    refuse("this trainhost was built without its helper '{}': {} is missing", name,
           bundled_folder() / "helper" / name);
  }
  setenv("TRAINHOST", this_program().c_str(), 1);
  arguments.insert(arguments.begin(), *program);
  std::vector<char*> words(arguments.size() + 1);
  std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
  return words;
}

[[noreturn]] void fail_to_start(const char* program, int error) {
  fail("cannot start {}: {}", program, std::generic_category().message(error));
}

}  // namespace

fs::path bundled_folder() { return this_program().parent_path().parent_path() / "lib/trainhost"; }

std::optional<fs::path> find_helper(const std::string& name) {
  if (!is_plain_name(name)) return std::nullopt;
  // A helper that opens sandboxes must lie beside sandbox-init, as the runners do.
  std::vector candidates{bundled_folder() / "helper" / name,
                         bundled_folder() / "runner" / ("trainhost-" + name)};
  const char* folders = std::getenv("PATH");
  for (const std::string& folder : split(folders == nullptr ? "" : folders, ':')) {
    candidates.push_back(fs::path(folder) / ("trainhost-" + name));
  }
  for (const fs::path& candidate : candidates) {
    if (access(candidate.c_str(), X_OK) == 0 && fs::is_regular_file(candidate)) return candidate;
  }
  return std::nullopt;
}

void exec_helper(const std::string& name, std::vector<std::string> arguments) {
  const std::vector<char*> words = command_line(name, arguments);
  execv(words[0], words.data());
  fail_to_start(words[0], errno);
}

std::optional<std::string> helper_output(const std::string& name,
                                         std::vector<std::string> arguments) {
  const std::vector<char*> words = command_line(name, arguments);
  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) fail_to_start(words[0], errno);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(pipe[1]);

  std::string output;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(pipe[0], block.data(), block.size())) > 0;) {
    output.append(block.data(), size);
  }
  close(pipe[0]);
  if (error != 0) fail_to_start(words[0], error);
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 ? std::optional(output) : std::nullopt;
}

}  // namespace trainhost
