// A seccomp filter. It refuses the calls that reach past namespaces or past the limit on memory,
// and makes each new process or thread wait for the warden's consent. Unlike RLIMIT_NPROC, that
// binds root too, and counts no one else's processes.
#pragma once

#include <cstdint>

#include "common/file_descriptor.hpp"

namespace runners {

// Filters this process and all that it starts. With `reports_traces`, any call also waits that does
// more than compute, read and print. Returns the descriptor on which requests arrive, or -1 on a
// kernel before Linux 5.5, where none is made.
int install_filter(bool reports_traces);

// A call that is waiting.
struct Request {
  uint64_t id;
  bool starts_process;
};

// Nothing if the caller has died meanwhile.
std::optional<Request> next_request(const common::FileDescriptor& requests);
void consent(const common::FileDescriptor& requests, const Request& request);

}  // namespace runners
