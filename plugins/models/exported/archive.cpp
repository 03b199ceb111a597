#include "models/exported/archive.hpp"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <trainhost/error.hpp>
#include <trainhost/limits.hpp>

namespace exported {

at::ScalarType dtype_numbered(const Json& number) {
  static const std::map<int64_t, at::ScalarType> dtypes{
      {1, at::kByte},          {2, at::kChar},  {3, at::kShort},    {4, at::kInt},
      {5, at::kLong},          {6, at::kHalf},  {7, at::kFloat},    {8, at::kDouble},
      {10, at::kComplexFloat}, {12, at::kBool}, {13, at::kBFloat16}};
  const auto found = dtypes.find(number.get<int64_t>());
  if (found == dtypes.end())
    throw th::InputError("the dtype " + number.dump() + " is not supported");
  return found->second;
}

Archive::Archive(const std::filesystem::path& file)
    : file_size_(std::filesystem::file_size(file)),
      zip_(std::make_unique<caffe2::serialize::PyTorchStreamReader>(file.string())),
      weights_(json_in("data/weights/model_weights_config.json").at("config")),
      constants_(json_in("data/constants/model_constants_config.json").at("config")) {}

at::Tensor Archive::record(const std::string& name) const {
  if (!zip_->hasRecord(name)) {
    throw th::InputError(fmt::format("it has no {}, as a file from torch.export.save does", name));
  }
  // torch.export.save compresses nothing.
  const size_t size = zip_->getRecordSize(name);
  if (size > file_size_) throw th::InputError(name + " is larger than the file that holds it");
  at::Tensor bytes = at::empty({static_cast<int64_t>(size)}, at::kByte);
  if (size > 0) zip_->getRecord(name, bytes.data_ptr(), size);
  return bytes;
}

Json Archive::json_in(const std::string& name) const {
  const at::Tensor bytes = record(name);
  const std::string_view text(static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes());
  if (const std::string limit = th::broken_json_limit(text); !limit.empty()) {
    throw th::InputError(name + " " + limit);
  }
  return Json::parse(text);
}

StoredTensor Archive::find(const std::string& name) const {
  const bool is_weight = weights_.contains(name);
  const Json& entry = (is_weight ? weights_ : constants_).at(name);
  if (entry.at("use_pickle") != false) {
    throw th::InputError(fmt::format("'{}' is pickled, and no pickle is read", name));
  }
  const Json& meta = entry.at("tensor_meta");
  const auto integers = [&](const char* key) {
    std::vector<int64_t> all;
    for (const Json& each : meta.at(key)) all.push_back(each.at("as_int"));
    return all;
  };
  return {
      (is_weight ? "data/weights/" : "data/constants/") + entry.at("path_name").get<std::string>(),
      dtype_numbered(meta.at("dtype")),
      integers("sizes"),
      integers("strides"),
      meta.at("storage_offset").at("as_int"),
      meta.at("requires_grad")};
}

at::Tensor Archive::read(const StoredTensor& tensor) const {
  if (std::ranges::count(tensor.sizes, 0) > 0) return at::empty(tensor.sizes, tensor.dtype);
  // as_strided checks that the elements lie within the record.
  const at::Tensor values = record(tensor.record)
                                .view(tensor.dtype)
                                .as_strided(tensor.sizes, tensor.strides, tensor.offset);
  if (values.numel() > static_cast<int64_t>(file_size_)) {
    throw th::InputError(tensor.record + " has more elements than the file has bytes");
  }
  return values.contiguous();
}

}  // namespace exported
