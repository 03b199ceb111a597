#include "common/sandbox/init/seccomp_filter.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace runners {
namespace {

using Calls = std::initializer_list<uint32_t>;

#ifdef __x86_64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
constexpr Calls kProcessCreatingCalls{SYS_clone, SYS_clone3, SYS_fork, SYS_vfork};
constexpr Calls kHarmlessArchCalls{SYS_access, SYS_arch_prctl, SYS_dup2,
                                   SYS_lstat,  SYS_readlink,   SYS_stat};
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
constexpr Calls kProcessCreatingCalls{SYS_clone, SYS_clone3};
constexpr Calls kHarmlessArchCalls{SYS_dup3, SYS_faccessat, SYS_readlinkat};
#endif
constexpr Calls kDeniedCalls{
    SYS_add_key, SYS_keyctl, SYS_request_key,    SYS_memfd_create,    SYS_shmget,     SYS_msgget,
    SYS_semget,  SYS_bpf,    SYS_io_uring_setup, SYS_perf_event_open, SYS_userfaultfd};
// System calls whose effects end with the process. `write` is one of them, since opening a file for
// writing is not.
constexpr Calls kHarmlessCalls{SYS_brk,
                               SYS_clock_gettime,
                               SYS_clock_nanosleep,
                               SYS_close,
                               SYS_execve,
                               SYS_exit_group,
                               SYS_fcntl,
                               SYS_fstat,
                               SYS_futex,
                               SYS_getcwd,
                               SYS_getdents64,
                               SYS_getegid,
                               SYS_geteuid,
                               SYS_getgid,
                               SYS_getpid,
                               SYS_getrandom,
                               SYS_gettid,
                               SYS_getuid,
                               SYS_lseek,
                               SYS_madvise,
                               SYS_mmap,
                               SYS_mprotect,
                               SYS_mremap,
                               SYS_munmap,
                               SYS_newfstatat,
                               SYS_pipe2,
                               SYS_pread64,
                               SYS_read,
                               SYS_rseq,
                               SYS_rt_sigaction,
                               SYS_rt_sigprocmask,
                               SYS_set_robust_list,
                               SYS_set_tid_address,
                               SYS_setitimer,
                               SYS_sysinfo,
                               SYS_uname,
                               SYS_wait4,
                               SYS_write};
// The x32 ABI has the same calls under numbers from this one up. They are all denied.
constexpr uint32_t kFirstX32Call = 0x40000000;
constexpr uint32_t kDeny = SECCOMP_RET_ERRNO | ENOSYS;
constexpr uint32_t kAllow = SECCOMP_RET_ALLOW;

// Builds a classic BPF program from rules. The first rule that matches decides.
class BpfProgram {
 public:
  BpfProgram() {
    add(kLoad, offsetof(seccomp_data, arch));
    add(BPF_JMP | BPF_JEQ, kArchitecture, 1, 0);
    add(BPF_RET, kDeny);
    add(kLoad, offsetof(seccomp_data, nr));
    add(BPF_JMP | BPF_JGE, kFirstX32Call, 0, 1);
    add(BPF_RET, kDeny);
  }

  void on(Calls calls, uint32_t action) {
    for (const uint32_t call : calls) {
      add(BPF_JMP | BPF_JEQ, call, 0, 1);
      add(BPF_RET, action);
    }
  }

  // A rule that matches only if (the call's argument & mask) == value.
  void on(uint32_t call, size_t argument, uint32_t mask, uint32_t value, uint32_t action) {
    add(BPF_JMP | BPF_JEQ, call, 0, 5);
    add(kLoad, offsetof(seccomp_data, args) + argument * sizeof(uint64_t));
    add(BPF_ALU | BPF_AND, mask);
    add(BPF_JMP | BPF_JEQ, value, 0, 1);
    add(BPF_RET, action);
    add(kLoad, offsetof(seccomp_data, nr));
  }

  int install(uint32_t otherwise, unsigned flags) {
    add(BPF_RET, otherwise);
    const sock_fprog filter{size_, program_.data()};
    return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
  }

 private:
  static constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;

  void add(uint16_t code, uint32_t operand, uint8_t skip_if_true = 0, uint8_t skip_if_false = 0) {
    program_.at(size_++) = {code, skip_if_true, skip_if_false, operand};
  }

  std::array<sock_filter, 256> program_{};
  uint16_t size_ = 0;
};

BpfProgram deny_rules() {
  BpfProgram rules;
  rules.on(kDeniedCalls, kDeny);
  // A virtual machine's sockets to its host belong to no network namespace.
  rules.on(SYS_socket, 0, ~0U, AF_VSOCK, kDeny);
  return rules;
}

void allow_harmless_calls(BpfProgram& rules) {
  rules.on(kHarmlessCalls, kAllow);
  rules.on(kHarmlessArchCalls, kAllow);
  constexpr uint32_t kWriteFlags = O_ACCMODE | O_CREAT | O_TRUNC;
  rules.on(SYS_openat, 2, kWriteFlags, O_RDONLY, kAllow);
#ifdef SYS_open
  rules.on(SYS_open, 1, kWriteFlags, O_RDONLY, kAllow);
#endif
  rules.on(SYS_ioctl, 1, ~0U, TCGETS, kAllow);
  rules.on(SYS_ioctl, 1, ~0U, FIOCLEX, kAllow);
  // prlimit is allowed only on the calling process.
  rules.on(SYS_prlimit64, 0, ~0U, 0, kAllow);
  rules.on(SYS_prctl, 0, ~0U, PR_SET_DUMPABLE, kAllow);
  rules.on(SYS_unshare, 0, ~0U, CLONE_FILES, kAllow);
}

// Before Linux 5.5, the kernel can notify us of a call, but cannot be told to continue it.
bool kernel_can_continue_calls() {
  utsname system{};
  return uname(&system) == 0 && strverscmp(system.release, "5.5") >= 0;
}

}  // namespace

int install_filter(bool tracks_side_effects) {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  BpfProgram rules = deny_rules();
  rules.on(kProcessCreatingCalls, SECCOMP_RET_USER_NOTIF);
  if (tracks_side_effects) allow_harmless_calls(rules);
  const uint32_t otherwise = tracks_side_effects ? SECCOMP_RET_USER_NOTIF : kAllow;
  const int listener =
      kernel_can_continue_calls() ? rules.install(otherwise, SECCOMP_FILTER_FLAG_NEW_LISTENER) : -1;
  if (listener < 0) deny_rules().install(kAllow, 0);
  return listener;
}

std::optional<Notification> next_notification(const common::FileDescriptor& listener) {
  seccomp_notif notification{};
  if (ioctl(listener.number(), SECCOMP_IOCTL_NOTIF_RECV, &notification) != 0) return std::nullopt;
  return Notification{
      notification.id,
      std::ranges::count(kProcessCreatingCalls, static_cast<uint32_t>(notification.data.nr)) > 0};
}

void allow_syscall(const common::FileDescriptor& listener, const Notification& notification) {
  seccomp_notif_resp response{.id = notification.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  ioctl(listener.number(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

}  // namespace runners
