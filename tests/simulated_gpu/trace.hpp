#pragma once

#include <string_view>

namespace simulated_gpu {

// Appends the line "EVENT SUBJECT" to the file that SIMULATED_GPU_TRACE names, if it is set. The
// events are `launch` (an operator, and the bytes that it moves), `wait` (the CPU waits for the
// device), `download` (so many elements), `replay` (a graph), and `start` and `join` (a collective,
// and the device's wait for it).
void trace(std::string_view event, std::string_view subject);
bool is_tracing();

}  // namespace simulated_gpu
