#pragma once

#include <map>
#include <trainhost/tensor.hpp>

#include "host/support/files.hpp"

namespace trainhost {

// Contiguous TH_F32 tensors in CPU memory.
using NamedTensors = std::vector<std::pair<std::string, th::Tensor>>;

void write_safetensors(const fs::path& path, const NamedTensors& tensors);

class SafetensorsFile {
 public:
  struct Entry {
    th::Shape shape;
    uint64_t offset;
  };

  explicit SafetensorsFile(const fs::path& path);

  const std::map<std::string, Entry>& entries() const { return entries_; }
  th::Tensor read(const std::string& name) const;
  // Fills each tensor in place. Refuses one that is missing or has another shape.
  void read_into(const NamedTensors& tensors) const;

 private:
  File file_;
  std::map<std::string, Entry> entries_;
};

}  // namespace trainhost
