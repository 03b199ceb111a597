// Each operator writes into tensors that its caller has allocated, and records no graph.
#include "gpu_kernels/operators.hpp"

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <map>

#include "gpu_kernels/kernels.hpp"

namespace gpu {
namespace {

using at::Tensor;
using Optional = std::optional<Tensor>;

Dtype dtype_of(const Tensor& tensor) {
  if (tensor.scalar_type() == at::kBFloat16) return Dtype::kBfloat16;
  if (tensor.scalar_type() == at::kHalf) return Dtype::kHalf;
  TORCH_CHECK(tensor.scalar_type() == at::kFloat, "no GPU kernel takes ", tensor.scalar_type());
  return Dtype::kFloat;
}

int as_int(int64_t value) { return c10::checked_convert<int>(value, "a GPU kernel's size"); }

Matrix matrix_of(const Optional& tensor) {
  if (!tensor || tensor->numel() == 0) return {};
  TORCH_CHECK(tensor->dim() <= 2 && (tensor->stride(-1) == 1 || tensor->size(-1) == 1),
              "a GPU kernel needs a matrix with contiguous rows");
  const bool is_vector = tensor->dim() == 1;
  return {tensor->data_ptr(), dtype_of(*tensor), is_vector ? 1 : as_int(tensor->size(0)),
          as_int(tensor->size(-1)), is_vector ? 0 : as_int(tensor->stride(0))};
}

// The kernels do not check the indices into these, so their number is checked here.
template <class Element>
Element* elements_of(const Optional& tensor, int64_t count) {
  if (!tensor) return nullptr;
  TORCH_CHECK(tensor->is_contiguous() && tensor->numel() == count, "a GPU kernel needs ", count,
              " contiguous elements, and got ", tensor->sizes());
  return tensor->data_ptr<Element>();
}

Dropout dropout_of(const Optional& seeds, double rate, int64_t rows) {
  return {elements_of<int64_t>(seeds, rows), static_cast<uint32_t>(rate * 0x1p32),
          static_cast<float>(1 / (1 - rate))};
}

Function function_named(std::string_view name) {
  static const std::map<std::string_view, Function> functions{{"gelu", Function::kGelu},
                                                              {"gelu_tanh", Function::kGeluTanh},
                                                              {"relu", Function::kRelu},
                                                              {"relu2", Function::kSquaredRelu},
                                                              {"silu", Function::kSilu}};
  return functions.at(name);
}

// The two halves of each row. If `is_split` is false, the first is the whole row.
std::pair<Matrix, Matrix> halves_of(const Optional& rows, bool is_split = true) {
  if (!rows || !is_split) return {matrix_of(rows), {}};
  const int64_t half = rows->size(1) / 2;
  return {matrix_of(rows->narrow(1, 0, half)), matrix_of(rows->narrow(1, half, half))};
}

void check_tile_terms(const Optional& terms, const Tensor& summed) {
  TORCH_CHECK(!terms || terms->size(0) == (summed.size(0) + kTileRows - 1) / kTileRows,
              "a GPU kernel needs a row of terms for each ", kTileRows, " rows");
}

void add_dropped_op(const Optional& residual, const Tensor& branch, const Optional& seeds,
                    double rate, const Tensor& output) {
  launch(AddDropped{matrix_of(residual), matrix_of(branch), dropout_of(seeds, rate, output.size(0)),
                    matrix_of(output)});
}

void add_norm_op(const Tensor& residual, const Optional& branch, const Optional& seeds, double rate,
                 const Tensor& gain, const Optional& bias, bool centred, double epsilon,
                 const Optional& sum, const Tensor& output, const Tensor& statistics) {
  TORCH_CHECK(output.size(1) <= kWidestNorm, "the rows are too wide for the norm's kernel");
  const int64_t rows = output.size(0);
  launch(AddNorm{matrix_of(residual), matrix_of(branch), dropout_of(seeds, rate, rows),
                 matrix_of(gain), matrix_of(bias), centred, static_cast<float>(epsilon),
                 matrix_of(sum), matrix_of(output), elements_of<float>(statistics, 2 * rows)});
}

void add_norm_backward_op(const Tensor& sum, const Tensor& gain, const Tensor& statistics,
                          bool centred, const Optional& seeds, double rate,
                          const Tensor& grad_output, const Optional& grad_sum, int64_t blocks,
                          const Tensor& grad_residual, const Optional& grad_branch,
                          const Optional& gain_terms, const Optional& bias_terms,
                          const Optional& branch_terms) {
  const int64_t rows = sum.size(0);
  launch(AddNormBackward{matrix_of(sum), matrix_of(gain), elements_of<float>(statistics, 2 * rows),
                         centred, dropout_of(seeds, rate, rows), matrix_of(grad_output),
                         matrix_of(grad_sum), matrix_of(grad_residual), matrix_of(grad_branch),
                         as_int(blocks), matrix_of(gain_terms), matrix_of(bias_terms),
                         matrix_of(branch_terms)});
}

void activate_op(const Tensor& input, std::string_view function, bool is_gated,
                 const Tensor& output) {
  const auto [gates, values] = halves_of(input, is_gated);
  launch(Activate{function_named(function), gates, values, matrix_of(output)});
}

void activate_backward_op(const Tensor& input, std::string_view function, bool is_gated,
                          const Tensor& grad_output, const Tensor& grad_input,
                          const Optional& terms) {
  check_tile_terms(terms, input);
  const auto [gates, values] = halves_of(input, is_gated);
  const auto [grad_gates, grad_values] = halves_of(grad_input, is_gated);
  const auto [gate_terms, value_terms] = halves_of(terms, is_gated);
  launch(ActivateBackward{function_named(function), gates, values, matrix_of(grad_output),
                          grad_gates, grad_values, gate_terms, value_terms});
}

void join_op(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& output,
             const Tensor& terms) {
  check_tile_terms(terms, output);
  launch(Join{matrix_of(queries), matrix_of(keys), matrix_of(values), matrix_of(output),
              matrix_of(terms)});
}

void rotate_op(const Tensor& queries, const Tensor& keys, const Tensor& values, int64_t head_size,
               const Tensor& rope_cache, const Tensor& positions, double sign,
               const Tensor& output) {
  launch(Rotate{matrix_of(queries), matrix_of(keys), matrix_of(values), as_int(head_size),
                matrix_of(rope_cache), elements_of<int64_t>(positions, output.size(0)),
                static_cast<float>(sign), matrix_of(output)});
}

void cross_entropy_op(const Tensor& products, const Optional& bias, double soft_cap,
                      const Tensor& labels, double smoothing, const Optional& weights,
                      const Tensor& losses) {
  const int64_t rows = products.size(0);
  launch(CrossEntropy{matrix_of(products), matrix_of(bias), static_cast<float>(soft_cap),
                      elements_of<int64_t>(labels, rows), static_cast<float>(smoothing),
                      elements_of<float>(weights, rows), elements_of<float>(losses, rows)});
}

void attend_paged_op(const Tensor& queries, const Tensor& keys_values, int64_t head_size,
                     const Tensor& offsets, const Tensor& slots, int64_t window, double scale,
                     double soft_cap, const Optional& bias, const Tensor& output) {
  TORCH_CHECK(head_size <= kWidestPagedHead, "the heads are too wide for the decoding kernel");
  const auto [keys, values] = halves_of(keys_values);
  launch(AttendPaged{matrix_of(queries), keys, values, as_int(head_size),
                     elements_of<int64_t>(offsets, queries.size(0) + 1),
                     elements_of<int64_t>(slots, slots.numel()), as_int(window),
                     static_cast<float>(scale), static_cast<float>(soft_cap), matrix_of(bias),
                     matrix_of(output)});
}

// `copies` is empty, or has a 16-bit tensor for each value.
void adamw_op(at::TensorList values, at::TensorList gradients, at::TensorList exp_avgs,
              at::TensorList exp_avg_sqs, const Tensor& gradient_scale, double rate, double beta1,
              double beta2, double epsilon, double weight_decay, int64_t step,
              at::TensorList copies) {
  std::vector<AdamwTensor> tensors;
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t size = values[i].numel();
    const auto floats = [&](at::TensorList list) { return elements_of<float>(list.at(i), size); };
    AdamwTensor& tensor = tensors.emplace_back(floats(values), floats(gradients), floats(exp_avgs),
                                               floats(exp_avg_sqs), nullptr, Dtype::kFloat, size);
    if (copies.empty()) continue;
    const Tensor& copy = copies.at(i);
    TORCH_CHECK(copy.is_contiguous() && copy.numel() == size && copy.element_size() == 2,
                "AdamW's kernel needs a contiguous 16-bit copy of each value");
    tensor.copy = copy.data_ptr();
    tensor.copy_dtype = dtype_of(copy);
  }
  launch_adamw(tensors, {elements_of<float>(gradient_scale, 1), rate, beta1, beta2, epsilon,
                         weight_decay, step});
}

torch::Library* new_library(c10::DispatchKey backend) {
  auto* library = new torch::Library(torch::Library::DEF, "trainhost", {}, __FILE__, __LINE__);
  const auto define = [&](const std::string& signature, auto* function) {
    library->def((signature + " -> ()").c_str(), torch::dispatch(backend, function));
  };
  define(
      "add_dropped(Tensor? residual, Tensor branch, Tensor? seeds, float rate, "
      "*, Tensor(a!) output)",
      add_dropped_op);
  define(
      "add_norm(Tensor residual, Tensor? branch, Tensor? seeds, float rate, Tensor gain, "
      "Tensor? bias, bool centred, float epsilon, "
      "*, Tensor(a!)? sum, Tensor(b!) output, Tensor(c!) statistics)",
      add_norm_op);
  define(
      "add_norm_backward(Tensor sum, Tensor gain, Tensor statistics, bool centred, Tensor? seeds, "
      "float rate, Tensor grad_output, Tensor? grad_sum, int blocks, *, Tensor(a!) grad_residual, "
      "Tensor(b!)? grad_branch, Tensor(c!)? gain_terms, Tensor(d!)? bias_terms, "
      "Tensor(e!)? branch_terms)",
      add_norm_backward_op);
  define("activate(Tensor input, str function, bool is_gated, *, Tensor(a!) output)", activate_op);
  define(
      "activate_backward(Tensor input, str function, bool is_gated, Tensor grad_output, "
      "*, Tensor(a!) grad_input, Tensor(b!)? terms)",
      activate_backward_op);
  define("join(Tensor queries, Tensor keys, Tensor values, *, Tensor(a!) output, Tensor(b!) terms)",
         join_op);
  define(
      "rotate(Tensor queries, Tensor keys, Tensor values, int head_size, Tensor rope_cache, "
      "Tensor positions, float sign, *, Tensor(a!) output)",
      rotate_op);
  define(
      "cross_entropy(Tensor(a!) products, Tensor? bias, float soft_cap, Tensor labels, "
      "float smoothing, Tensor? weights, *, Tensor(b!) losses)",
      cross_entropy_op);
  define(
      "attend_paged(Tensor queries, Tensor keys_values, int head_size, Tensor offsets, "
      "Tensor slots, int window, float scale, float soft_cap, Tensor? bias, "
      "*, Tensor(a!) output)",
      attend_paged_op);
  define(
      "adamw(Tensor(a!)[] values, Tensor(b!)[] gradients, Tensor(c!)[] exp_avgs, "
      "Tensor(d!)[] exp_avg_sqs, Tensor gradient_scale, float rate, float beta1, float beta2, "
      "float epsilon, float weight_decay, int step, *, Tensor(e!)[] copies)",
      adamw_op);
  return library;
}

}  // namespace

void register_operators(c10::DispatchKey backend) {
  // Destroying the library would remove its operators.
  [[maybe_unused]] static const torch::Library* const library = new_library(backend);
}

}  // namespace gpu
