#include "runners/warden/filter.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace runners {
namespace {

#ifdef __x86_64__
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
constexpr std::initializer_list<uint32_t> kStarting{SYS_clone, SYS_clone3, SYS_fork, SYS_vfork};
#else
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
constexpr std::initializer_list<uint32_t> kStarting{SYS_clone, SYS_clone3};
#endif
constexpr std::initializer_list<uint32_t> kRefused{
    SYS_add_key, SYS_keyctl, SYS_request_key,    SYS_memfd_create,    SYS_shmget,     SYS_msgget,
    SYS_semget,  SYS_bpf,    SYS_io_uring_setup, SYS_perf_event_open, SYS_userfaultfd};
// The x32 calls are the same ones under other numbers.
constexpr uint32_t kFirstForeignCall = 0x40000000;
constexpr uint32_t kRefuse = SECCOMP_RET_ERRNO | ENOSYS;

std::vector<sock_filter> filter_program(uint32_t on_start) {
  std::vector<sock_filter> program;
  const auto load = [&](uint32_t offset) {
    program.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, offset});
  };
  const auto answer = [&](uint32_t action) { program.push_back({BPF_RET | BPF_K, 0, 0, action}); };
  const auto answer_if = [&](uint16_t test, uint32_t value, bool holds, uint32_t action) {
    program.push_back({static_cast<uint16_t>(BPF_JMP | test), static_cast<uint8_t>(!holds),
                       static_cast<uint8_t>(holds), value});
    answer(action);
  };
  load(offsetof(seccomp_data, arch));
  answer_if(BPF_JEQ, kArchitecture, false, kRefuse);
  load(offsetof(seccomp_data, nr));
  answer_if(BPF_JGE, kFirstForeignCall, true, kRefuse);
  for (const uint32_t call : kRefused) answer_if(BPF_JEQ, call, true, kRefuse);
  for (const uint32_t call : kStarting) answer_if(BPF_JEQ, call, true, on_start);
  // A virtual machine's sockets to its host belong to no network namespace.
  answer_if(BPF_JEQ, SYS_socket, false, SECCOMP_RET_ALLOW);
  load(offsetof(seccomp_data, args));
  answer_if(BPF_JEQ, AF_VSOCK, true, kRefuse);
  answer(SECCOMP_RET_ALLOW);
  return program;
}

int install(uint32_t on_start, unsigned flags) {
  std::vector<sock_filter> program = filter_program(on_start);
  const sock_fprog filter{static_cast<uint16_t>(program.size()), program.data()};
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter));
}

// Older kernels can send requests, but cannot be told to go on.
bool can_consent() {
  utsname system{};
  return uname(&system) == 0 && strverscmp(system.release, "5.5") >= 0;
}

}  // namespace

int install_filter() {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const int requests =
      can_consent() ? install(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER) : -1;
  if (requests < 0) install(SECCOMP_RET_ALLOW, 0);
  return requests;
}

void consent(const Descriptor& requests) {
  seccomp_notif request{};
  if (ioctl(requests.number(), SECCOMP_IOCTL_NOTIF_RECV, &request) != 0) return;
  seccomp_notif_resp response{.id = request.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  ioctl(requests.number(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

}  // namespace runners
