#pragma once

#include <string_view>

namespace simulated_gpu {

// Appends the line "EVENT SUBJECT" to the file that SIMULATED_GPU_TRACE names, if it is set. The
// events are `launch` (an operator), `wait` (the CPU waits for the device), `download` (so many
// elements) and `replay` (a graph).
void trace(std::string_view event, std::string_view subject);

}  // namespace simulated_gpu
