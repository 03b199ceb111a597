#include "host/support/stacks.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <boost/core/demangle.hpp>
#include <csignal>
#include <thread>

#include "host/support/current_call.hpp"
#include "host/support/error.hpp"
#include "host/support/files.hpp"

namespace trainhost {
namespace {

// One thread at a time writes here, from a signal handler.
struct Answer {
  std::array<void*, 64> frames;
  int frame_count;
  std::array<char, 256> call;
  std::atomic<int> asked_of;
  std::atomic<int> given_by;
} answer;

void give_answer(int /*number*/) {
  if (answer.asked_of != gettid()) return;
  answer.frame_count = backtrace(answer.frames.data(), static_cast<int>(answer.frames.size()));
  answer.call = {};
  if (CurrentCall::function() != nullptr) {
    fmt::format_to_n(answer.call.data(), answer.call.size() - 1, "the {} in {}",
                     CurrentCall::plugin(), CurrentCall::function());
  }
  answer.given_by = gettid();
}

// The offset is what addr2line takes.
std::string described(const void* address) {
  Dl_info info{};
  if (dladdr(address, &info) == 0) return fmt::format("{}", address);
  return fmt::format("{}+{:#x} {}", info.dli_fname,
                     static_cast<const char*>(address) - static_cast<const char*>(info.dli_fbase),
                     info.dli_sname == nullptr ? "" : boost::core::demangle(info.dli_sname));
}

ThreadStack stack_of(int thread) {
  answer.given_by = 0;
  answer.asked_of = thread;
  tgkill(getpid(), thread, SIGRTMIN);
  for (int waits = 0; answer.given_by != thread; ++waits) {
    if (waits == 200) return {.id = thread};
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  ThreadStack stack{thread, answer.call.data()};
  constexpr int kFramesOfTheHandler = 2;
  for (int i = kFramesOfTheHandler; i < answer.frame_count; ++i)
    stack.frames.push_back(described(answer.frames[i]));
  return stack;
}

}  // namespace

std::vector<ThreadStack> stacks_of_other_threads() {
  backtrace(answer.frames.data(), 1);  // Its first call loads a library, which a handler must not.
  struct sigaction action{};
  action.sa_handler = give_answer;
  action.sa_flags = SA_RESTART;
  sigaction(SIGRTMIN, &action, nullptr);

  std::vector<ThreadStack> stacks{stack_of(getpid())};
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/task")) {
    const int thread = std::stoi(entry.path().filename());
    if (thread != getpid() && thread != gettid()) stacks.push_back(stack_of(thread));
  }
  return stacks;
}

}  // namespace trainhost
