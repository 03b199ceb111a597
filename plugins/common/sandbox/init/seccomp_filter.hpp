// The seccomp filter of sandboxed programs. It denies the system calls that could escape the
// namespaces or the memory limit. It also suspends each call that starts a process or thread until
// sandbox-init allows it. Unlike RLIMIT_NPROC, this limits root too, and does not count the user's
// other processes.
//
// The filter is built by hand, not with libseccomp. sandbox-init is mounted into the sandbox as one
// file, where the libraries that trainhost was built with are not visible, so libseccomp would have
// to be linked statically, and it is under the LGPL. It would replace only the class BpfProgram.
#pragma once

#include <cstdint>

#include "common/file_descriptor.hpp"

namespace runners {

// Installs the filter for this process and its descendants. With `tracks_side_effects`, any call
// that does more than compute, read and print is suspended too. Returns the descriptor on which
// notifications arrive, or -1 before Linux 5.5, where no call is suspended.
int install_filter(bool tracks_side_effects);

// A suspended system call.
struct Notification {
  uint64_t id;
  bool starts_process;
};

// Nothing if the caller has died meanwhile.
std::optional<Notification> next_notification(const common::FileDescriptor& listener);
void allow_syscall(const common::FileDescriptor& listener, const Notification& notification);

}  // namespace runners
