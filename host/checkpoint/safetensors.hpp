// Tensors are written as TH_F32, and read from that, TH_BF16 or TH_F16.
#pragma once

#include <deque>
#include <map>

#include "host/parallel/shard.hpp"
#include "host/support/files.hpp"

namespace trainhost {

using NamedShapes = std::vector<std::pair<std::string, th::Shape>>;

// A new file with its header. Write each tensor's elements to it, in order.
File start_safetensors(const fs::path& path, const NamedShapes& tensors);

// The tensors in one file or several.
class SavedTensors {
 public:
  struct Entry {
    th::Shape shape;
    // As the format spells it.
    std::string dtype;
    const File* file;
    uint64_t offset;
  };

  explicit SavedTensors(const std::vector<fs::path>& paths);
  SavedTensors(SavedTensors&&) noexcept = default;

  const std::map<std::string, Entry>& entries() const { return entries_; }
  // A tensor's elements from the index `start` on.
  void read(const std::string& name, int64_t start, std::span<float> elements) const;
  // Reads a whole tensor into CPU memory.
  th::Tensor whole(const std::string& name) const;
  // Reads only each shard's own elements. Refuses one that is missing or has another shape.
  void read_into(const Shards& shards) const;

 private:
  void read_header(const File& file);
  const Entry& readable(const std::string& name) const;

  std::deque<File> files_;
  std::map<std::string, Entry> entries_;
};

}  // namespace trainhost
