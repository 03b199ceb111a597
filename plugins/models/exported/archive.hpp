// A .pt2 file from torch.export.save: a zip of JSON and raw tensors. It is foreign input, so its
// pickles are never read, and every size in it is checked.
#pragma once

#include <ATen/core/Tensor.h>
#include <caffe2/serialize/inline_container.h>

#include <filesystem>
#include <nlohmann/json.hpp>

namespace exported {

using Json = nlohmann::json;

// The dtype that the format gives this number, which is not LibTorch's.
at::ScalarType dtype_numbered(const Json& number);

// Where a weight, a buffer or a constant lies in the archive. Tied weights lie in the same place.
struct StoredTensor {
  std::string record;
  at::ScalarType dtype;
  std::vector<int64_t> sizes, strides;
  int64_t offset;
  bool requires_grad;

  bool operator==(const StoredTensor&) const = default;
};

class Archive {
 public:
  explicit Archive(const std::filesystem::path& file);

  // The graph and its signature.
  Json program() const { return json_in("models/model.json"); }
  // By its name in the module.
  StoredTensor find(const std::string& name) const;
  // A contiguous tensor on the CPU.
  at::Tensor read(const StoredTensor& tensor) const;

 private:
  // As bytes.
  at::Tensor record(const std::string& name) const;
  Json json_in(const std::string& name) const;

  uintmax_t file_size_;
  std::unique_ptr<caffe2::serialize::PyTorchStreamReader> zip_;
  Json weights_, constants_;
};

}  // namespace exported
