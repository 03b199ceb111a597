#include "models/exported/operators.hpp"

#include <cmath>
#include <trainhost/error.hpp>

namespace exported {
namespace {

// Beside those that LibTorch tags as pointwise. A list of what is allowed stays safe as LibTorch
// grows: some operators read files, and many private ones check none of their indices.
constexpr std::string_view kAllowed =
    " __and__ __iand__ __ior__ __or__ __xor__ _assert_scalar _weight_norm adaptive_avg_pool1d"
    " add addmm alias all alpha_dropout amax amin any arange argmax argmin argsort avg_pool1d"
    " baddbmm bincount bmm broadcast_to bucketize cat chunk clamp clone concat concatenate"
    " constant_pad_nd contiguous conv1d conv2d conv_transpose1d copy cosine_similarity cummax"
    " cumprod cumsum detach diag diag_embed diagonal diff div divide dot dropout einsum"
    " embedding empty empty_like expand expand_as eye feature_dropout fft_fft fft_ifft fft_irfft"
    " fft_rfft fill flatten flip floor_divide full full_like gather gelu glu group_norm"
    " hardswish histc imag index index_add index_copy index_fill index_put index_select isin"
    " item layer_norm leaky_relu lift_fresh_copy linalg_norm linalg_vector_norm linear linspace"
    " log_sigmoid log_softmax logcumsumexp logsumexp masked_fill masked_scatter masked_select"
    " matmul max max_pool1d mean meshgrid min mish mm movedim mT multiply mv narrow new_empty"
    " new_full new_ones new_zeros nonzero nonzero_numpy norm numpy_T one_hot ones ones_like"
    " outer pad permute polar prelu prod real relu repeat repeat_interleave reshape reshape_as"
    " rms_norm roll scalar_tensor scaled_dot_product_attention scatter scatter_add"
    " scatter_reduce select silu slice softmax softplus sort split split_with_sizes squeeze"
    " stack std subtract sum swapaxes sym_constrain_range_for_size sym_numel sym_size t"
    " take_along_dim tensor_split tensordot tile to topk transpose tril triu type_as unbind"
    " unflatten unfold unsqueeze var var_mean view view_as view_as_complex view_as_real where"
    " zero zeros zeros_like ";

bool is_allowed(const c10::OperatorHandle& op, std::string name) {
  // Evaluation must be able to turn off whatever is random.
  const c10::FunctionSchema& schema = op.schema();
  const bool has_switch =
      schema.argumentIndexWithName("train") || schema.argumentIndexWithName("dropout_p");
  if (op.hasTag(at::Tag::nondeterministic_seeded) && !has_switch) return false;
  if (op.hasTag(at::Tag::pointwise)) return true;
  if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();  // Its form in place.
  return kAllowed.find(" " + name + " ") != std::string_view::npos;
}

enum class Result { kAsOperands, kFloat, kInteger, kBool };

struct Rule {
  Result result;
  double (*compute)(double left, double right);
};

// Doubles hold every size exactly.
const std::map<std::string_view, Rule> kRules{
    {"_operator.add", {Result::kAsOperands, [](double a, double b) { return a + b; }}},
    {"_operator.sub", {Result::kAsOperands, [](double a, double b) { return a - b; }}},
    {"_operator.mul", {Result::kAsOperands, [](double a, double b) { return a * b; }}},
    {"_operator.neg", {Result::kAsOperands, [](double a, double /*none*/) { return -a; }}},
    {"_operator.pow", {Result::kAsOperands, [](double a, double b) { return std::pow(a, b); }}},
    {"_operator.floordiv",
     {Result::kAsOperands, [](double a, double b) { return std::floor(a / b); }}},
    {"_operator.mod",
     {Result::kAsOperands, [](double a, double b) { return a - b * std::floor(a / b); }}},
    {"_operator.truediv", {Result::kFloat, [](double a, double b) { return a / b; }}},
    {"_operator.eq", {Result::kBool, [](double a, double b) -> double { return a == b; }}},
    {"_operator.ne", {Result::kBool, [](double a, double b) -> double { return a != b; }}},
    {"_operator.lt", {Result::kBool, [](double a, double b) -> double { return a < b; }}},
    {"_operator.le", {Result::kBool, [](double a, double b) -> double { return a <= b; }}},
    {"_operator.gt", {Result::kBool, [](double a, double b) -> double { return a > b; }}},
    {"_operator.ge", {Result::kBool, [](double a, double b) -> double { return a >= b; }}},
    {"torch.sym_not", {Result::kBool, [](double a, double /*none*/) -> double { return a == 0; }}},
    {"torch.sym_max", {Result::kAsOperands, [](double a, double b) { return std::max(a, b); }}},
    {"torch.sym_min", {Result::kAsOperands, [](double a, double b) { return std::min(a, b); }}},
    {"torch.sym_float", {Result::kFloat, [](double a, double /*none*/) { return a; }}},
    {"torch._sym_sqrt", {Result::kFloat, [](double a, double /*none*/) { return std::sqrt(a); }}},
    {"math.trunc", {Result::kInteger, [](double a, double /*none*/) { return std::trunc(a); }}},
};

c10::IValue apply_rule(const Rule& rule, std::span<const c10::IValue> operands) {
  const auto number = [&](size_t i) {
    return i < operands.size() ? operands[i].toScalar().toDouble() : 0;
  };
  const double value = rule.compute(number(0), number(1));
  if (rule.result == Result::kBool) return value != 0;
  const bool is_integer = rule.result == Result::kInteger ||
                          (rule.result == Result::kAsOperands && value == std::trunc(value) &&
                           std::ranges::none_of(operands, &c10::IValue::isDouble));
  if (!is_integer) return value;
  return c10::Scalar(value).toLong();  // It refuses what is out of range.
}

}  // namespace

c10::OperatorHandle allowed_operator(const std::string& target) {
  constexpr std::string_view kPrefix = "torch.ops.aten.";
  const size_t last_dot = target.rfind('.');
  if (target.starts_with(kPrefix) && last_dot >= kPrefix.size()) {
    const std::string name = target.substr(kPrefix.size(), last_dot - kPrefix.size());
    const std::string overload = target.substr(last_dot + 1);
    const std::optional<c10::OperatorHandle> op = c10::Dispatcher::singleton().findSchema(
        {"aten::" + name, overload == "default" ? "" : overload});
    if (op && is_allowed(*op, name)) return *op;
  }
  throw th::InputError("the operator " + target +
                       " is unknown, or not among those that are allowed");
}

Arithmetic arithmetic_named(const std::string& target) {
  const auto found = kRules.find(target);
  if (found == kRules.end()) return {};
  return std::bind_front(apply_rule, found->second);
}

}  // namespace exported
