#include "runners/sandbox/sandbox.hpp"

#include <dlfcn.h>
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

fs::path beside_this_plugin(const char* name) {
  Dl_info library{};
  dladdr(&kSystemFolders, &library);
  return fs::canonical(library.dli_fname).replace_filename(name);
}

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

// The system's programs and libraries, and of /etc only what finds them.
Words system_view() {
  Words words;
  for (const char* folder : kSystemFolders) {
    if (fs::is_symlink(folder)) {
      append(words, {"--symlink", fs::read_symlink(folder), folder});
    } else if (fs::exists(folder)) {
      append(words, {"--ro-bind", folder, folder});
    }
  }
  for (const fs::directory_entry& entry : fs::directory_iterator("/etc")) {
    const std::string name = entry.path().filename();
    if (name == "ld.so.cache" || name == "alternatives" || name.starts_with("java")) {
      append(words, {"--ro-bind-try", entry.path(), entry.path()});
    }
  }
  return words;
}

// Containers often keep their project under /usr, where it must be covered.
std::vector<fs::path> folders_to_cover() {
  const auto holds_tools = [](const fs::path& part) {
    return part == "bin" || part == "include" || part.string().starts_with("lib");
  };
  std::vector<fs::path> folders = private_folders();
  std::erase_if(folders, [&](const fs::path& folder) {
    return !lies_in(folder, "/usr") || lies_in("/usr/local", folder) ||
           std::ranges::any_of(folder, holds_tools);
  });
  // Outer ones first.
  std::ranges::sort(folders);
  return folders;
}

// posix_spawn does not copy the host's memory, as fork would. The new session and the blocked
// signals keep Ctrl-C from the sandbox.
pid_t spawn(const Words& command, const std::array<int, 4>& descriptors) {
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

[[noreturn]] void refuse_to_go_unsealed(std::string_view cause) {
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

bool was_disturbed(const Outcome& outcome) {
  constexpr std::array kFromOutside{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGKILL};
  return outcome.ending == Ending::kLost || (outcome.ending == Ending::kSignalled &&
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

Warden::Process::~Process() {
  while (id > 0 && waitpid(id, nullptr, 0) < 0 && errno == EINTR) {
  }
}

Warden::Warden(const Words& command, const std::stop_token& stop) {
  common::FileDescriptor complaints;
  {
    common::FileDescriptor far_control;
    common::FileDescriptor far_service;
    common::FileDescriptor far_complaints;
    std::tie(control_, far_control) = common::make_socket_pair();
    std::tie(service_, far_service) = common::make_socket_pair();
    std::tie(complaints, far_complaints) = common::make_pipe();
    static_assert(kServiceDescriptor == 3);
    process_.id = spawn(command, {far_control.number(), far_complaints.number(),
                                  far_complaints.number(), far_service.number()});
  }
  if (await_message(control_, stop) != kGreeting) {
    std::string cause;
    while (common::read_some(complaints, cause)) {
    }
    refuse_to_go_unsealed(cause.empty() ? command[0] + " ended without a word" : cause);
  }
}

void Warden::start(const Job& job) const { common::send_message(control_, common::serialize(job)); }

Outcome Warden::outcome(const std::stop_token& stop) const {
  return common::deserialize<Outcome>(await_message(control_, stop).value_or(""))
      .value_or(Outcome{.ending = Ending::kLost});
}

Sandbox::Sandbox(bool is_sealed, int64_t scratch_bytes)
    : warden_(beside_this_plugin("warden")), scratch_bytes_(scratch_bytes) {
  if (!fs::exists(warden_)) {
    throw th::InputError(
        fmt::format("{} is missing; runners need it beside them", warden_.string()));
  }
  if (!is_sealed) return;
  bubblewrap_ = find_tool("bwrap");
  if (!bubblewrap_) refuse_to_go_unsealed("bwrap is not on PATH");
  system_view_ = system_view();
  covered_ = folders_to_cover();
}

void Sandbox::show(const fs::path& path) {
  const auto holds_it = [&](const fs::path& folder) { return lies_in(path, folder); };
  const bool is_in_system =
      std::ranges::any_of(kSystemFolders, holds_it) && std::ranges::none_of(covered_, holds_it);
  if (!is_in_system && std::ranges::none_of(shown_, holds_it)) shown_.push_back(path);
}

Words Sandbox::command(const Access& access) const {
  if (!bubblewrap_) return {warden_, fs::temp_directory_path()};
  Words words{*bubblewrap_, "--unshare-all", "--unshare-user", "--disable-userns", "--as-pid-1"};
  append(words, {"--cap-drop", "ALL", "--hostname", "sandbox", "--chdir", "/tmp"});
  append(words, system_view_);
  for (const fs::path& folder : covered_) append(words, {"--size", "4096", "--tmpfs", folder});
  append(words, {"--proc", "/proc", "--dev", "/dev", "--size", "1048576", "--tmpfs", "/dev/shm"});
  append(words, {"--size", std::to_string(scratch_bytes_), "--tmpfs", "/tmp"});
  for (const fs::path& path : shown_) append(words, {"--ro-bind", path, path});
  for (const fs::path& path : access.readable) append(words, {"--ro-bind", path, path});
  for (const fs::path& path : access.writable) append(words, {"--bind", path, path});
  append(words, {"--ro-bind", warden_, "/warden", "--remount-ro", "/dev", "--remount-ro", "/"});
  words.emplace_back("/warden");
  return words;
}

std::unique_ptr<Warden> Sandbox::open(const Access& access, const std::stop_token& stop) const {
  return std::make_unique<Warden>(command(access), stop);
}

std::unique_ptr<Warden> Sandbox::take_spare() const {
  const std::scoped_lock lock(mutex_);
  if (spares_.empty()) return nullptr;
  std::unique_ptr<Warden> spare = std::move(spares_.back());
  spares_.pop_back();
  return spare;
}

Outcome Sandbox::run(const Job& job, const Access& access, const std::stop_token& stop) const {
  const bool is_plain = access.readable.empty() && access.writable.empty();
  std::unique_ptr<Warden> warden = is_plain ? take_spare() : nullptr;
  if (!warden) warden = open(access, stop);
  warden->start(job);
  Outcome outcome = warden->outcome(stop);
  if (was_disturbed(outcome)) {
    warden = open(access, stop);
    warden->start(job);
    outcome = warden->outcome(stop);
  }
  if (is_plain && outcome.left_no_trace) {
    const std::scoped_lock lock(mutex_);
    spares_.push_back(std::move(warden));
  }
  return outcome;
}

}  // namespace runners
