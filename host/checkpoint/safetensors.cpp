// The format: the header's length as 8 little-endian bytes, a JSON header, then the raw elements.
#include "host/checkpoint/safetensors.hpp"

#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/json.hpp"
#include "host/support/text.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadata = "__metadata__";

// 0 for a dtype that is no weight's. A file may have masks and counters too, which nobody reads.
int bytes_in(std::string_view dtype) {
  if (dtype == "F32") return 4;
  return dtype == "BF16" || dtype == "F16" ? 2 : 0;
}

}  // namespace

File start_safetensors(const fs::path& path, const NamedShapes& tensors, th_dtype dtype) {
  const std::map<th_dtype, const char*> names{{TH_F32, "F32"}, {TH_BF16, "BF16"}, {TH_F16, "F16"}};
  nlohmann::json header{{kMetadata, {{"format", "pt"}}}};
  uint64_t offset = 0;
  for (const auto& [name, shape] : tensors) {
    const uint64_t end = offset + element_count(shape) * bytes_in(names.at(dtype));
    header[name] = {{"dtype", names.at(dtype)}, {"shape", shape}, {"data_offsets", {offset, end}}};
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
  for (const fs::path& path : paths) lay_over(path, std::identity());
}

void SavedTensors::lay_over(const fs::path& path,
                            const std::function<std::string(const std::string&)>& rename) {
  for (auto& [name, entry] : open(path)) entries_.insert_or_assign(rename(name), std::move(entry));
}

std::map<std::string, SavedTensors::Entry> SavedTensors::open(const fs::path& path) {
  const File& file = files_.emplace_back(File::open(path));
  std::map<std::string, Entry> entries;
  const uint64_t size = file.size();
  uint64_t length = UINT64_MAX;
  if (size >= sizeof(length)) file.read(0, &length, sizeof(length));
  if (length > kMaxHeaderBytes || sizeof(length) + length > size) {
    refuse("{} is not a safetensors file", path);
  }
  std::string text(length, '\0');
  file.read(sizeof(length), text.data(), length);
  const uint64_t data_start = sizeof(length) + length;
  const auto header = parse_object<nlohmann::json>(text);
  if (header.is_null()) refuse("{} has a damaged header: it is no JSON object", path);
  try {
    for (const auto& [name, entry] : header.items()) {
      if (name == kMetadata) {
        for (const auto& [key, value] : entry.items()) {
          if (value.is_string()) metadata_[key] = value;
        }
        continue;
      }
      const std::string dtype = entry.at("dtype");
      const th::Shape shape = entry.at("shape");
      const std::pair<uint64_t, uint64_t> bounds = entry.at("data_offsets");
      double count = 1;
      for (const int64_t extent : shape)
        count *= extent < 0 || extent > INT32_MAX ? NAN : static_cast<double>(extent);
      const double bytes = bytes_in(dtype) * count;
      if (bounds.first > bounds.second || bounds.second > size - data_start ||
          (bytes_in(dtype) > 0 && bytes != static_cast<double>(bounds.second - bounds.first))) {
        refuse("{}: '{}' does not fit its place in the file", path, one_line(name));
      }
      entries[name] = {shape, dtype, &file, data_start + bounds.first};
    }
  } catch (const Json::exception& error) {
    refuse("{} has a damaged header: {}", path, error.what());
  }
  return entries;
}

void SavedTensors::read(const std::string& name, int64_t start, std::span<float> elements) const {
  const Entry& entry = readable(name);
  const uint64_t offset = entry.offset + start * bytes_in(entry.dtype);
  if (entry.dtype == "F32") {
    entry.file->read(offset, elements.data(), elements.size_bytes());
    return;
  }
  const th::Tensor narrow =
      uninitialized({std::ssize(elements)}, entry.dtype == "F16" ? TH_F16 : TH_BF16, Place::kCpu);
  entry.file->read(offset, th::tensors().layout(narrow.get()).data, 2 * elements.size());
  std::ranges::copy(narrow.call("to.dtype", th::Dtype{TH_F32}).elements<float>(), elements.begin());
}

th::Tensor SavedTensors::whole(const std::string& name) const {
  th::Tensor tensor = uninitialized(readable(name).shape, TH_F32, Place::kCpu);
  read(name, 0, tensor.elements<float>());
  return tensor;
}

const SavedTensors::Entry& SavedTensors::readable(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  if (bytes_in(entry.dtype) == 0) {
    refuse("{}: '{}' is {}, not F32, BF16 or F16", entry.file->path(), name, one_line(entry.dtype));
  }
  return entry;
}

void SavedTensors::read_into(const Shards& shards) const {
  for (const Shard& shard : shards) {
    const auto found = entries_.find(shard.name);
    if (found == entries_.end()) refuse("{} has no tensor '{}'", files_.at(0).path(), shard.name);
    if (found->second.shape != shard.spec.shape) {
      refuse("{} has '{}' in the shape {}, where {} is needed", found->second.file->path(),
             shard.name, found->second.shape, shard.spec.shape);
    }
    shard.edit([&](int64_t start, std::span<float> run) { read(shard.name, start, run); });
  }
}

}  // namespace trainhost
