// Tensors are stored as TH_F32, TH_BF16 or TH_F16, and are read as TH_F32.
#pragma once

#include <deque>
#include <map>

#include "host/parallel/shard.hpp"
#include "host/support/files.hpp"

namespace trainhost {

using NamedShapes = std::vector<std::pair<std::string, th::Shape>>;

// A new file with its header. Write each tensor's elements to it, in order.
File start_safetensors(const fs::path& path, const NamedShapes& tensors, th_dtype dtype = TH_F32);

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

  // Adds another file's tensors under the names that `rename` gives, in place of any that have
  // them.
  void lay_over(const fs::path& path, const std::function<std::string(const std::string&)>& rename);

  const std::map<std::string, Entry>& entries() const { return entries_; }
  // The texts in the files' headers, by name.
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  // A tensor's elements from the index `start` on.
  void read(const std::string& name, int64_t start, std::span<float> elements) const;
  // Reads a whole tensor into CPU memory.
  th::Tensor whole(const std::string& name) const;
  // Reads only each shard's own elements. Refuses one that is missing or has another shape.
  void read_into(const Shards& shards) const;

 private:
  std::map<std::string, Entry> open(const fs::path& path);
  const Entry& readable(const std::string& name) const;

  std::deque<File> files_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace trainhost
