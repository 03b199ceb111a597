// What lies between two sublayers: dropout, the residual sum and the norm.
#include "models/operations/gpu/column_sums.hpp"
#include "models/operations/gpu/launch.hpp"
#include "models/operations/gpu/operations.hpp"
#include "models/operations/tensors.hpp"

namespace models {
namespace {

// As gpu::kWidestNorm.
constexpr int64_t kWidestFusedNorm = 8192;

// For the norm's backward pass: enough to fill a GPU, and no more, since each writes a row of
// terms.
int64_t norm_blocks(int64_t rows) { return std::min<int64_t>((rows + 15) / 16, 256); }

// A Dropout as the kernels take it.
struct DeviceDropout {
  DeviceDropout(const Dropout& dropout, at::Device device)
      : seeds(dropout ? upload(dropout.seeds, device) : at::Tensor()), rate(dropout.rate) {}

  // residual + dropout(branch), in this dtype. The residual may be undefined.
  at::Tensor add(const at::Tensor& residual, const at::Tensor& branch, at::ScalarType dtype) const {
    at::Tensor output = branch.new_empty(branch.sizes(), dtype);
    launch_kernel("add_dropped", residual, branch, seeds, rate, output);
    return output;
  }

  at::Tensor seeds;
  double rate;
};

// The gradient of a norm's gain or bias, of which each block of the kernel gives a term.
class BlockTerms {
 public:
  BlockTerms(const at::Tensor& parameter, int64_t blocks) : sum_(parameter) {
    if (is_trained(parameter)) terms_ = sum_.tensor().new_empty({blocks, parameter.numel()});
  }

  const at::Tensor& terms() const { return terms_; }
  at::Tensor finish() const {
    if (terms_.defined()) sum_.tensor().add_(terms_.sum(0));
    return sum_.for_autograd();
  }

 private:
  GradientAccumulator sum_;
  at::Tensor terms_;
};

}  // namespace

ResidualStream GpuOperations::add_linear_lazily(const at::Tensor& residual, const at::Tensor& input,
                                                const Affine& map, const Dropout& dropout) const {
  return {residual, linear(input, map), dropout};
}

at::Tensor GpuOperations::sum(const ResidualStream& stream) const {
  const auto& [base, branch, dropout] = stream;
  if (!uses(GpuKernel::kDropout) || !branch.defined()) return PlainOperations::sum(stream);
  const DeviceDropout mask(dropout, base.device());
  const at::ScalarType of_branch = branch.scalar_type();
  return with_backward(mask.add(base, branch, c10::promoteTypes(base.scalar_type(), of_branch)),
                       {base, branch}, [=](const at::Tensor& grad_output) {
                         return Gradients{grad_output, mask.rate > 0
                                                           ? mask.add({}, grad_output, of_branch)
                                                           : grad_output};
                       });
}

at::Tensor GpuOperations::drop(const at::Tensor& input, const Dropout& dropout) const {
  if (!uses(GpuKernel::kDropout) || !dropout) return PlainOperations::drop(input, dropout);
  const auto dropped = [mask = DeviceDropout(dropout, input.device())](const at::Tensor& rows) {
    return mask.add({}, rows, rows.scalar_type());
  };
  return with_backward(dropped(input), {input}, [=](const at::Tensor& grad_output) {
    return Gradients{dropped(grad_output)};
  });
}

bool GpuOperations::has_norm_kernel(const at::Tensor& input) const {
  return uses(GpuKernel::kNorm) && input.size(1) <= kWidestFusedNorm;
}

at::Tensor GpuOperations::normalize(const at::Tensor& input, const Affine& affine,
                                    const Normalization& normalization) const {
  if (!has_norm_kernel(input)) return PlainOperations::normalize(input, affine, normalization);
  return add_normalize({input}, affine, normalization, false).output;
}

// The sum is an output even without a branch. Its gradient then comes here too, and the kernel adds
// it to the norm's.
Normalized GpuOperations::add_normalize(const ResidualStream& stream, const Affine& affine,
                                        const Normalization& normalization, bool may_round) const {
  const auto& [base, branch, dropout] = stream;
  if (!has_norm_kernel(base)) {
    return PlainOperations::add_normalize(stream, affine, normalization, may_round);
  }
  const int64_t rows = base.size(0);
  const DeviceDropout mask(dropout, base.device());
  const at::Tensor sum = branch.defined() ? base.new_empty(base.sizes()) : base.detach();
  const at::Tensor output =
      base.new_empty(base.sizes(), (may_round ? affine.weight : base).scalar_type());
  const at::Tensor statistics = base.new_empty({rows, 2}, at::kFloat);
  launch_kernel("add_norm", base, branch, mask.seeds, mask.rate, affine.weight, affine.bias,
                normalization.centred, normalization.epsilon, branch.defined() ? sum : at::Tensor(),
                output, statistics);

  const auto of_branch = is_trained(branch) ? std::optional(branch.scalar_type()) : std::nullopt;
  const bool sums_branch = of_branch && wants_column_sums(branch);
  const auto backward = [=, saved = sum.detach()](const Gradients& of) {
    const int64_t blocks = norm_blocks(rows);
    const at::Tensor grad_base = saved.new_empty(saved.sizes());
    const at::Tensor grad_branch =
        of_branch ? saved.new_empty(saved.sizes(), *of_branch) : at::Tensor();
    const BlockTerms gain(affine.weight, blocks);
    const BlockTerms bias(affine.bias, blocks);
    launch_kernel("add_norm_backward", saved, affine.weight, statistics, normalization.centred,
                  mask.seeds, mask.rate, of[1].defined() ? of[1] : saved.new_zeros(saved.sizes()),
                  of[0], blocks, grad_base, grad_branch, gain.terms(), bias.terms(),
                  sums_branch ? new_partial_sums(grad_branch, blocks) : at::Tensor());
    return Gradients{grad_base, grad_branch, gain.finish(), bias.finish()};
  };
  const std::vector<at::Tensor> results =
      all_with_backward({sum, output}, {base, branch, affine.weight, affine.bias}, backward);
  return {results[0], results[1]};
}

}  // namespace models
