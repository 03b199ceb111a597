// The kinds of file that an export writes.
#pragma once

#include "host/checkpoint/safetensors.hpp"
#include "host/support/json.hpp"

namespace trainhost {

using NamedTensors = std::vector<std::pair<std::string, th::Tensor>>;

// Refuses a tensor with a value that is too large for `dtype`.
void write_tensors(const NamedTensors& tensors, th_dtype dtype, const fs::path& path);

inline void write_json_file(const fs::path& path, const Json& content) {
  File::create(path).write(json_text(content, 2) + "\n");
}

}  // namespace trainhost
