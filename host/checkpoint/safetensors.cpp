// The format: the header's length as 8 little-endian bytes, a JSON header, then the raw elements.
#include "host/checkpoint/safetensors.hpp"

#include "host/support/error.hpp"
#include "host/support/json.hpp"

namespace trainhost {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadata = "__metadata__";

}  // namespace

File start_safetensors(const fs::path& path, const NamedShapes& tensors) {
  nlohmann::json header{{kMetadata, {{"format", "pt"}}}};
  uint64_t offset = 0;
  for (const auto& [name, shape] : tensors) {
    const uint64_t end = offset + element_count(shape) * sizeof(float);
    header[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();

  File file = File::create(path);
  file.write(&length, sizeof(length));
  file.write(text);
  return file;
}

SavedTensors::SavedTensors(const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) read_header(files_.emplace_back(File::open(path)));
}

void SavedTensors::read_header(const File& file) {
  const fs::path& path = file.path();
  const uint64_t size = file.size();
  uint64_t length = UINT64_MAX;
  if (size >= sizeof(length)) file.read(0, &length, sizeof(length));
  if (length > kMaxHeaderBytes || sizeof(length) + length > size) {
    refuse("{} is not a safetensors file", path);
  }
  std::string text(length, '\0');
  file.read(sizeof(length), text.data(), length);
  const uint64_t data_start = sizeof(length) + length;
  try {
    const nlohmann::json header = nlohmann::json::parse(text);
    for (const auto& [name, entry] : header.items()) {
      if (name == kMetadata) continue;
      if (entry.at("dtype") != "F32") {
        refuse("{}: '{}' is {}, not F32", path, name, entry.at("dtype").dump());
      }
      const th::Shape shape = entry.at("shape");
      const std::pair<uint64_t, uint64_t> bounds = entry.at("data_offsets");
      double bytes = sizeof(float);
      for (const int64_t extent : shape) bytes *= extent < 0 ? NAN : static_cast<double>(extent);
      if (bounds.first > bounds.second || bounds.second > size - data_start ||
          bytes != static_cast<double>(bounds.second - bounds.first)) {
        refuse("{}: '{}' does not fit its place in the file", path, name);
      }
      entries_[name] = {shape, &file, data_start + bounds.first};
    }
  } catch (const Json::exception& error) {
    refuse("{} has a damaged header: {}", path, error.what());
  }
}

void SavedTensors::read(const std::string& name, int64_t start, std::span<float> elements) const {
  const Entry& entry = entries_.at(name);
  entry.file->read(entry.offset + start * sizeof(float), elements.data(), elements.size_bytes());
}

void SavedTensors::read_into(const Shards& shards) const {
  for (const Shard& shard : shards) {
    const auto found = entries_.find(shard.name);
    if (found == entries_.end()) refuse("{} has no tensor '{}'", files_.at(0).path(), shard.name);
    if (found->second.shape != shard.piece.shape) {
      refuse("{} has '{}' in the shape {}, where {} is needed", found->second.file->path(),
             shard.name, found->second.shape, shard.piece.shape);
    }
    shard.edit([&](int64_t start, std::span<float> run) { read(shard.name, start, run); });
  }
}

}  // namespace trainhost
