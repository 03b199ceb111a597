#include "runners/warden/filter.hpp"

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
constexpr Calls kStarting{SYS_clone, SYS_clone3, SYS_fork, SYS_vfork};
constexpr Calls kTracelessHere{SYS_access, SYS_arch_prctl, SYS_dup2,
                               SYS_lstat,  SYS_readlink,   SYS_stat};
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
constexpr Calls kStarting{SYS_clone, SYS_clone3};
constexpr Calls kTracelessHere{SYS_dup3, SYS_faccessat, SYS_readlinkat};
#endif
constexpr Calls kRefused{SYS_add_key,        SYS_keyctl,          SYS_request_key, SYS_memfd_create,
                         SYS_shmget,         SYS_msgget,          SYS_semget,      SYS_bpf,
                         SYS_io_uring_setup, SYS_perf_event_open, SYS_userfaultfd};
// Their effects end with the process. `write` is among them, because opening a file for it is not.
constexpr Calls kTraceless{SYS_brk,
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
                           SYS_pread64,
                           SYS_read,
                           SYS_rseq,
                           SYS_rt_sigaction,
                           SYS_rt_sigprocmask,
                           SYS_set_robust_list,
                           SYS_set_tid_address,
                           SYS_sysinfo,
                           SYS_uname,
                           SYS_write};
// The x32 calls are the same ones under other numbers.
constexpr uint32_t kFirstForeignCall = 0x40000000;
constexpr uint32_t kRefuse = SECCOMP_RET_ERRNO | ENOSYS;
constexpr uint32_t kAllow = SECCOMP_RET_ALLOW;

// A classic BPF program, made of rules of which the first that applies decides.
class Rules {
 public:
  Rules() {
    add(kLoad, offsetof(seccomp_data, arch));
    add(BPF_JMP | BPF_JEQ, kArchitecture, 1, 0);
    add(BPF_RET, kRefuse);
    add(kLoad, offsetof(seccomp_data, nr));
    add(BPF_JMP | BPF_JGE, kFirstForeignCall, 0, 1);
    add(BPF_RET, kRefuse);
  }

  void on(Calls calls, uint32_t action) {
    for (const uint32_t call : calls) {
      add(BPF_JMP | BPF_JEQ, call, 0, 1);
      add(BPF_RET, action);
    }
  }

  // Only if the bits `mask` of the call's argument are `value`.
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

Rules refusals() {
  Rules rules;
  rules.on(kRefused, kRefuse);
  // A virtual machine's sockets to its host belong to no network namespace.
  rules.on(SYS_socket, 0, ~0U, AF_VSOCK, kRefuse);
  return rules;
}

void allow_traceless(Rules& rules) {
  rules.on(kTraceless, kAllow);
  rules.on(kTracelessHere, kAllow);
  constexpr uint32_t kChanging = O_ACCMODE | O_CREAT | O_TRUNC;
  rules.on(SYS_openat, 2, kChanging, O_RDONLY, kAllow);
#ifdef SYS_open
  rules.on(SYS_open, 1, kChanging, O_RDONLY, kAllow);
#endif
  rules.on(SYS_ioctl, 1, ~0U, TCGETS, kAllow);
  rules.on(SYS_ioctl, 1, ~0U, FIOCLEX, kAllow);
  // Only on itself.
  rules.on(SYS_prlimit64, 0, ~0U, 0, kAllow);
  rules.on(SYS_unshare, 0, ~0U, CLONE_FILES, kAllow);
}

// Older kernels can send requests, but cannot be told to go on.
bool can_consent() {
  utsname system{};
  return uname(&system) == 0 && strverscmp(system.release, "5.5") >= 0;
}

}  // namespace

int install_filter(bool reports_traces) {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  Rules rules = refusals();
  rules.on(kStarting, SECCOMP_RET_USER_NOTIF);
  if (reports_traces) allow_traceless(rules);
  const uint32_t otherwise = reports_traces ? SECCOMP_RET_USER_NOTIF : kAllow;
  const int requests =
      can_consent() ? rules.install(otherwise, SECCOMP_FILTER_FLAG_NEW_LISTENER) : -1;
  if (requests < 0) refusals().install(kAllow, 0);
  return requests;
}

std::optional<Request> next_request(const common::FileDescriptor& requests) {
  seccomp_notif request{};
  if (ioctl(requests.number(), SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) return std::nullopt;
  return Request{request.id,
                 std::ranges::count(kStarting, static_cast<uint32_t>(request.data.nr)) > 0};
}

void consent(const common::FileDescriptor& requests, const Request& request) {
  seccomp_notif_resp response{.id = request.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  ioctl(requests.number(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

}  // namespace runners
