// The format: the header's length as 8 little-endian bytes, a JSON header, then the raw elements.
#include "host/checkpoint/safetensors.hpp"

#include "host/support/error.hpp"
#include "host/support/json.hpp"

namespace trainhost {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadata = "__metadata__";

}  // namespace

void write_safetensors(const fs::path& path, const NamedTensors& tensors) {
  nlohmann::json header{{kMetadata, {{"format", "pt"}}}};
  uint64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const uint64_t end = offset + tensor.elements<float>().size_bytes();
    header[name] = {{"dtype", "F32"}, {"shape", tensor.shape()}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();

  const File file = File::create(path);
  file.write(&length, sizeof(length));
  file.write(text);
  for (const auto& [name, tensor] : tensors) {
    file.write(tensor.elements<float>().data(), tensor.elements<float>().size_bytes());
  }
}

SafetensorsFile::SafetensorsFile(const fs::path& path) : file_(File::open(path)) {
  const uint64_t size = file_.size();
  uint64_t length = UINT64_MAX;
  if (size >= sizeof(length)) file_.read(0, &length, sizeof(length));
  if (length > kMaxHeaderBytes || sizeof(length) + length > size) {
    refuse("{} is not a safetensors file", path);
  }
  std::string text(length, '\0');
  file_.read(sizeof(length), text.data(), length);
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
      entries_[name] = {shape, data_start + bounds.first};
    }
  } catch (const Json::exception& error) {
    refuse("{} has a damaged header: {}", path, error.what());
  }
}

th::Tensor SafetensorsFile::read(const std::string& name) const {
  th::Tensor tensor = th::Tensor::zeros(entries_.at(name).shape);
  read_into({{name, tensor}});
  return tensor;
}

void SafetensorsFile::read_into(const NamedTensors& tensors) const {
  for (const auto& [name, tensor] : tensors) {
    const auto found = entries_.find(name);
    if (found == entries_.end()) refuse("{} has no tensor '{}'", file_.path(), name);
    if (found->second.shape != tensor.shape()) {
      refuse("{} has '{}' in the shape {}, where {} is needed", file_.path(), name,
             found->second.shape, tensor.shape());
    }
    const std::span<float> elements = tensor.elements<float>();
    file_.read(found->second.offset, elements.data(), elements.size_bytes());
  }
}

}  // namespace trainhost
