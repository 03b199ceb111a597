// A ledger of the tensor handles that are made and released through th_tensors.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace trainhost::verify {

void start_counting_handles();

// How many have not been released, by who made them and in which call.
std::map<std::string, int64_t> handles_held();

}  // namespace trainhost::verify
