// A seccomp filter. It refuses the calls that reach past namespaces or past the limit on memory,
// and makes each new process or thread wait for the warden's consent. Unlike RLIMIT_NPROC, that
// binds root too, and counts no one else's processes.
#pragma once

#include "runners/sandbox/descriptor.hpp"

namespace runners {

// Filters this process and all that it starts. Returns the descriptor on which requests arrive, or
// -1 on a kernel before Linux 5.5, where none is made.
int install_filter();

// Lets the process that is waiting go on.
void consent(const Descriptor& requests);

}  // namespace runners
