#include "common/sandbox/sandbox.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <trainhost/error.hpp>

#include "common/serialize.hpp"
#include "common/unicode.hpp"

namespace runners {
namespace {

constexpr int kStopCheckMilliseconds = 100;
constexpr std::array kSystemFolders{"/usr", "/bin", "/sbin", "/lib", "/lib64"};

void append(Strings& arguments, const Strings& more) {
  arguments.insert(arguments.end(), more.begin(), more.end());
}

// bubblewrap's arguments that mount the system's programs and libraries, and the parts of /etc that
// are needed to find them.
Strings system_mounts() {
  Strings arguments;
  for (const char* folder : kSystemFolders) {
    if (fs::is_symlink(folder)) {
      append(arguments, {"--symlink", fs::read_symlink(folder), folder});
    } else if (fs::exists(folder)) {
      append(arguments, {"--ro-bind", folder, folder});
    }
  }
  for (const fs::directory_entry& entry : fs::directory_iterator("/etc")) {
    const std::string name = entry.path().filename();
    if (name == "ld.so.cache" || name == "alternatives" || name.starts_with("java")) {
      append(arguments, {"--ro-bind-try", entry.path(), entry.path()});
    }
  }
  return arguments;
}

// Containers often keep their project under /usr. An empty tmpfs is mounted over such a folder.
std::vector<fs::path> folders_to_hide() {
  const auto holds_tools = [](const fs::path& part) {
    return part == "bin" || part == "include" || part.string().starts_with("lib");
  };
  std::vector<fs::path> folders = private_folders();
  std::erase_if(folders, [&](const fs::path& folder) {
    return !is_under(folder, "/usr") || is_under("/usr/local", folder) ||
           std::ranges::any_of(folder, holds_tools);
  });
  // Outer ones first.
  std::ranges::sort(folders);
  return folders;
}

// posix_spawn does not copy the host's memory, as fork would. The new session and the blocked
// signals keep Ctrl-C from the sandbox.
pid_t spawn(const Strings& command, const std::array<int, 4>& descriptors) {
  const std::vector<char*> arguments = c_strings(command);
  std::array<char*, 1> no_environment{};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < std::ssize(descriptors); ++number) {
    posix_spawn_file_actions_adddup2(&actions, descriptors[number], number);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  pid_t id = 0;
  const int error = posix_spawn(&id, arguments[0], &actions, &attributes, arguments.data(),
                                no_environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::system_error(error, std::generic_category(), "cannot run " + command[0]);
  return id;
}

[[noreturn]] void throw_sandbox_unavailable(std::string_view cause) {
  throw th::OptionError(
      "sandbox",
      fmt::format("is on, but the sandbox cannot start: {}\n"
                  "It needs bubblewrap 0.8 or later, and user namespaces. To allow those:\n"
                  "  Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0\n"
                  "  other systems: sysctl user.max_user_namespaces=15000\n"
                  "  Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
                  "--security-opt systempaths=unconfined\n"
                  "Or set sandbox = false, which lets candidates use your files and the network.",
                  unicode::trimmed(cause)));
}

bool was_killed_externally(const Outcome& outcome) {
  constexpr std::array kFromOutside{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGKILL};
  return outcome.termination == Termination::kSandboxKilled ||
         (outcome.termination == Termination::kSignalled &&
          std::ranges::count(kFromOutside, outcome.code) > 0);
}

}  // namespace

std::optional<std::string> await_message(const common::FileDescriptor& socket,
                                         const std::stop_token& stop) {
  for (pollfd event{socket.number(), POLLIN}; !stop.stop_requested();) {
    if (poll(&event, 1, kStopCheckMilliseconds) > 0) return common::receive_message(socket);
  }
  throw Stopped();
}

SandboxProcess::Process::~Process() {
  while (id > 0 && waitpid(id, nullptr, 0) < 0 && errno == EINTR) {
  }
}

SandboxProcess::SandboxProcess(const Strings& command, const std::stop_token& stop) {
  common::FileDescriptor errors;
  {
    common::FileDescriptor child_control;
    common::FileDescriptor child_service;
    common::FileDescriptor child_errors;
    std::tie(control_, child_control) = common::make_socket_pair();
    std::tie(service_, child_service) = common::make_socket_pair();
    std::tie(errors, child_errors) = common::make_pipe();
    static_assert(kServiceDescriptor == 3);
    process_.id = spawn(command, {child_control.number(), child_errors.number(),
                                  child_errors.number(), child_service.number()});
  }
  if (await_message(control_, stop) != kReadyMessage) {
    std::string cause;
    while (common::read_some(errors, cause)) {
    }
    throw_sandbox_unavailable(cause.empty() ? command[0] + " ended without a word" : cause);
  }
}

void SandboxProcess::start(const Job& job) const {
  common::send_message(control_, common::serialize(job));
}

Outcome SandboxProcess::outcome(const std::stop_token& stop) const {
  return common::deserialize<Outcome>(await_message(control_, stop).value_or(""))
      .value_or(Outcome{.termination = Termination::kSandboxKilled});
}

Sandbox::Sandbox(bool is_isolated, int64_t scratch_bytes)
    : init_program_(beside_this_plugin("sandbox-init")), scratch_bytes_(scratch_bytes) {
  if (!is_isolated) return;
  system_mounts_ = system_mounts();
  hidden_folders_ = folders_to_hide();
  choose_bubblewrap();
}

// AppArmor may allow user namespaces only to the bwrap at a certain path, which is the system's.
void Sandbox::choose_bubblewrap() {
  const std::vector<fs::path> choices = find_tools("bwrap");
  if (choices.empty()) throw_sandbox_unavailable("bwrap is not on PATH");
  for (const fs::path& choice : choices) {
    bubblewrap_ = choice;
    try {
      if (choices.size() > 1) open({}, {});
      return;
    } catch (const std::exception&) {
      continue;
    }
  }
  // The first job will say why it cannot start.
  bubblewrap_ = choices.front();
}

void Sandbox::mount_read_only(const fs::path& path) {
  const auto holds_it = [&](const fs::path& folder) { return is_under(path, folder); };
  const bool is_in_system = std::ranges::any_of(kSystemFolders, holds_it) &&
                            std::ranges::none_of(hidden_folders_, holds_it);
  if (!is_in_system && std::ranges::none_of(tool_mounts_, holds_it)) tool_mounts_.push_back(path);
}

Strings Sandbox::command(const Mounts& mounts) const {
  if (!bubblewrap_) return {init_program_, fs::temp_directory_path()};
  Strings arguments{*bubblewrap_, "--unshare-all", "--unshare-user", "--disable-userns",
                    "--as-pid-1"};
  append(arguments, {"--cap-drop", "ALL", "--hostname", "sandbox", "--chdir", "/tmp"});
  append(arguments, system_mounts_);
  for (const fs::path& folder : hidden_folders_)
    append(arguments, {"--size", "4096", "--tmpfs", folder});
  append(arguments,
         {"--proc", "/proc", "--dev", "/dev", "--size", "1048576", "--tmpfs", "/dev/shm"});
  append(arguments, {"--size", std::to_string(scratch_bytes_), "--tmpfs", "/tmp"});
  for (const fs::path& path : tool_mounts_) append(arguments, {"--ro-bind", path, path});
  for (const fs::path& path : mounts.readable) append(arguments, {"--ro-bind", path, path});
  for (const fs::path& path : mounts.writable) append(arguments, {"--bind", path, path});
  append(arguments, {"--ro-bind", init_program_, "/sandbox-init", "--remount-ro", "/dev",
                     "--remount-ro", "/"});
  arguments.emplace_back("/sandbox-init");
  return arguments;
}

std::unique_ptr<SandboxProcess> Sandbox::open(const Mounts& mounts,
                                              const std::stop_token& stop) const {
  return std::make_unique<SandboxProcess>(command(mounts), stop);
}

std::unique_ptr<SandboxProcess> Sandbox::take_idle() const {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<SandboxProcess> process = std::move(idle_.back());
  idle_.pop_back();
  return process;
}

Outcome Sandbox::run(const Job& job, const Mounts& mounts, const std::stop_token& stop) const {
  const bool has_no_mounts = mounts.readable.empty() && mounts.writable.empty();
  std::unique_ptr<SandboxProcess> process = has_no_mounts ? take_idle() : nullptr;
  if (!process) process = open(mounts, stop);
  process->start(job);
  Outcome outcome = process->outcome(stop);
  if (was_killed_externally(outcome)) {
    process = open(mounts, stop);
    process->start(job);
    outcome = process->outcome(stop);
  }
  if (has_no_mounts && outcome.is_sandbox_clean) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(process));
  }
  return outcome;
}

}  // namespace runners
