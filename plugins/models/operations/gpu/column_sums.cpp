#include "models/operations/gpu/column_sums.hpp"

#include "models/kernels/matrix.hpp"
#include "models/operations/tensors.hpp"

namespace models {
namespace {

// As gpu::kTileRows.
constexpr int64_t kRowsOfGpuTile = 64;

// A tensor shares its BackendMeta with its detached copies, but not with its views or clones.
struct SumsRequest : c10::BackendMeta {};

struct PartialSums : c10::BackendMeta {
  PartialSums(at::Tensor terms, int64_t version) : terms(std::move(terms)), version(version) {}

  at::Tensor terms;
  // Autograd may add another gradient in place, which changes the version.
  int64_t version;
};

template <class Meta>
const Meta* meta_of(const at::Tensor& tensor) {
  return dynamic_cast<const Meta*>(tensor.unsafeGetTensorImpl()->get_backend_meta());
}

}  // namespace

void request_column_sums(const at::Tensor& output) {
  output.unsafeGetTensorImpl()->set_backend_meta(c10::make_intrusive<SumsRequest>());
}

bool wants_column_sums(const at::Tensor& output) {
  return output.defined() && meta_of<SumsRequest>(output) != nullptr;
}

at::Tensor new_partial_sums(const at::Tensor& gradient, std::optional<int64_t> blocks) {
  const int64_t rows = blocks.value_or(kernels::divide_up(gradient.size(0), kRowsOfGpuTile));
  at::Tensor terms = gradient.new_empty({rows, gradient.size(1)}, at::kFloat);
  gradient.unsafeGetTensorImpl()->set_backend_meta(
      c10::make_intrusive<PartialSums>(terms, gradient._version()));
  return terms;
}

at::Tensor column_sums(const at::Tensor& gradient) {
  const auto* partial = meta_of<PartialSums>(gradient);
  if (partial != nullptr && partial->version == gradient._version()) return partial->terms.sum(0);
  return gradient.sum(0, false, accumulation_type(gradient));
}

}  // namespace models
