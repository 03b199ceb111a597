#include "tools/export/files.hpp"

#include "host/support/error.hpp"

namespace trainhost {

void write_tensors(const NamedTensors& tensors, th_dtype dtype, const fs::path& path) {
  NamedShapes shapes;
  for (const auto& [name, tensor] : tensors) shapes.emplace_back(name, tensor.shape());
  const File file = start_safetensors(path, shapes, dtype);
  for (const auto& [name, tensor] : tensors) {
    const th::Tensor stored = tensor.call("to.dtype", th::Dtype{dtype}).call("contiguous");
    if (dtype == TH_F16 && stored.call("isinf").call("any").item() != 0) {
      refuse("{} has values up to {:g}, which overflow fp16. Export in bf16 or fp32.", name,
             tensor.call("abs").call("max").item());
    }
    file.write(th::tensors().layout(stored.get()).data, stored.size() * (dtype == TH_F32 ? 4 : 2));
  }
}

}  // namespace trainhost
