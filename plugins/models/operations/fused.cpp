#include <numeric>

#include "models/kernels/cross_entropy.hpp"
#include "models/kernels/matmul.hpp"
#include "models/kernels/rows.hpp"
#include "models/operations/operations.hpp"
#include "models/operations/packed_weights.hpp"
#include "models/operations/tensors.hpp"
#include "models/operations/views.hpp"

namespace models {
namespace {

using kernels::ConstMatrix;
using kernels::Matrix;
using kernels::Precision;

// The gradients of output = input * weight^T + bias, for any ranges of its rows.
class LinearGradients {
 public:
  LinearGradients(const at::Tensor& input, const Affine& map, Precision precision)
      : input_(as_floats(input)),
        weight_(map.weight),
        precision_(precision),
        weight_sum_(map.weight),
        bias_sum_(map.bias) {
    if (input.requires_grad()) input_gradient_ = new_floats(input.sizes());
  }

  void add(ConstMatrix output_gradient, int64_t top = 0) const {
    const int64_t rows = output_gradient.rows;
    if (const Matrix sum = matrix_of(weight_sum_.tensor()); sum.data != nullptr) {
      kernels::matmul(output_gradient.transposed(), matrix_of(input_).row_range(top, rows), sum,
                      sum, precision_);
    }
    kernels::add_column_sums(output_gradient, floats_of(bias_sum_.tensor()));
    if (input_gradient_.defined()) {
      kernels::matmul(output_gradient, weights_of(weight_),
                      matrix_of(input_gradient_).row_range(top, rows), {}, precision_);
    }
  }

  // The gradients of the input, the weight and the bias.
  Gradients all() const {
    return {input_gradient_, weight_sum_.for_autograd(), bias_sum_.for_autograd()};
  }

 private:
  at::Tensor input_, weight_, input_gradient_;
  Precision precision_;
  GradientAccumulator weight_sum_, bias_sum_;
};

at::Tensor dropped(const at::Tensor& input, const Dropout& dropout) {
  if (!dropout) return input;
  at::Tensor output = new_floats(input.sizes());
  kernels::add_dropped({}, matrix_of(input), dropout, matrix_of(output));
  return output;
}

template <class Element>
kernels::AttentionOperands<Element> operands_of(const at::Tensor& projected,
                                                const at::Tensor& keys_values,
                                                const at::Tensor& bias, const Heads& heads) {
  const Matrix rows = matrix_of(projected);
  return {rows.column_range(0, heads.width()),
          keys_values.defined() ? matrix_of(keys_values)
                                : rows.column_range(heads.width(), 2 * heads.kv_width()),
          matrix_of(bias)};
}

class FusedOperations : public Operations {
 public:
  // `of_bfloat16` is the precision of the matmuls with a weight in bfloat16.
  explicit FusedOperations(Precision of_bfloat16, std::unique_ptr<PackedWeights> packed = nullptr)
      : of_bfloat16_(of_bfloat16), packed_(std::move(packed)) {}

  at::Tensor embed(const std::vector<Lookup>& lookups) const override {
    const at::Tensor sum =
        new_floats({lookups.front().indices.size(0), lookups.front().table.size(1)}).zero_();
    std::vector<at::Tensor> tables;
    for (const auto& [table, indices, scale] : lookups) {
      const int64_t* rows = indices_of(indices, table.size(0));
      if (table.scalar_type() == at::kFloat) {
        kernels::add_from_table(matrix_of(table), rows, static_cast<float>(scale), matrix_of(sum));
      } else {
        sum.add_(as_floats(table.detach().index_select(0, indices)), scale);
      }
      tables.push_back(table);
    }
    return with_backward(sum, tables, [=](const at::Tensor& grad_output) {
      Gradients gradients;
      for (const auto& [table, indices, scale] : lookups) {
        const GradientAccumulator gradient(table);
        if (gradient.tensor().defined()) {
          kernels::add_to_table(matrix_of(grad_output), indices_of(indices, table.size(0)),
                                static_cast<float>(scale), matrix_of(gradient.tensor()));
        }
        gradients.push_back(gradient.for_autograd());
      }
      return gradients;
    });
  }

  at::Tensor linear(const at::Tensor& input, const Affine& map) const override {
    return with_backward(project(input, map), {input, map.weight, map.bias},
                         [=, this](const at::Tensor& grad_output) {
                           return linear_backward(input, map, grad_output);
                         });
  }

  Gradients linear_backward(const at::Tensor& input, const Affine& map,
                            const at::Tensor& grad_output) const override {
    const LinearGradients gradients(input, map, precision_of(map.weight));
    gradients.add(matrix_of(grad_output));
    return gradients.all();
  }

  at::Tensor add_linear(const at::Tensor& residual, const at::Tensor& input, const Affine& map,
                        const Dropout& dropout) const override {
    const at::Tensor sum = project(input, map);
    kernels::add_dropped(matrix_of(residual), matrix_of(sum), dropout, matrix_of(sum));
    return with_backward(
        sum, {input, map.weight, map.bias, residual}, [=, this](const at::Tensor& grad_output) {
          Gradients gradients = linear_backward(input, map, dropped(grad_output, dropout));
          gradients.push_back(grad_output);
          return gradients;
        });
  }

  at::Tensor drop(const at::Tensor& input, const Dropout& dropout) const override {
    if (!dropout) return input;
    return with_backward(dropped(input, dropout), {input}, [=](const at::Tensor& grad_output) {
      return Gradients{dropped(grad_output, dropout)};
    });
  }

  at::Tensor normalize(const at::Tensor& input, const Affine& affine,
                       const Normalization& normalization) const override {
    const at::Tensor output = new_floats(input.sizes());
    kernels::normalize(matrix_of(input), normalization, floats_of(as_floats(affine.weight)),
                       floats_of(as_floats(affine.bias)), matrix_of(output));
    return with_backward(
        output, {input, affine.weight, affine.bias}, [=](const at::Tensor& grad_output) {
          const at::Tensor grad_input = new_floats(input.sizes());
          const GradientAccumulator gain(affine.weight);
          const GradientAccumulator bias(affine.bias);
          kernels::normalize_backward(matrix_of(input), normalization,
                                      floats_of(as_floats(affine.weight)), matrix_of(grad_output),
                                      matrix_of(grad_input), floats_of(gain.tensor()),
                                      floats_of(bias.tensor()));
          return Gradients{grad_input, gain.for_autograd(), bias.for_autograd()};
        });
  }

  at::Tensor activate(const at::Tensor& input, Activation activation) const override {
    const at::Tensor output =
        new_floats({input.size(0), input.size(1) / (is_gated(activation) ? 2 : 1)});
    kernels::activate(matrix_of(input), activation, matrix_of(output));
    return with_backward(output, {input}, [=](const at::Tensor& grad_output) {
      const at::Tensor grad_input = new_floats(input.sizes());
      kernels::activate_backward(matrix_of(input), activation, matrix_of(grad_output),
                                 matrix_of(grad_input));
      return Gradients{grad_input};
    });
  }

  at::Tensor rotate(const at::Tensor& projected, const Heads& heads,
                    const Rotation& rotation) const override {
    const auto rotated = [=](const at::Tensor& input, float sign) {
      at::Tensor output = new_floats(input.sizes());
      kernels::rotate(matrix_of(input), matrix_of(rotation.rope_cache),
                      indices_of(rotation.positions, rotation.rope_cache.size(0)),
                      heads.count + heads.kv_count, heads.size, sign, matrix_of(output));
      return output;
    };
    return with_backward(rotated(projected, 1), {projected}, [=](const at::Tensor& grad_output) {
      return Gradients{rotated(grad_output, -1)};
    });
  }

  at::Tensor attend(const at::Tensor& projected, const at::Tensor& keys_values, const Heads& heads,
                    const Scoring& scoring, const std::shared_ptr<const PackedAttentionMask>& mask,
                    const Dropout& dropout) const override {
    const at::Tensor output = new_floats({projected.size(0), heads.width()});
    const at::Tensor& bias = scoring.bias;
    kernels::attend(operands_of<const float>(projected, keys_values, bias, heads), heads, scoring,
                    *mask, dropout, matrix_of(output));
    return with_backward(
        output, {projected, keys_values, bias}, [=](const at::Tensor& grad_output) {
          Gradients gradients{
              new_floats(projected.sizes()),
              keys_values.defined() ? new_floats(keys_values.sizes()) : at::Tensor(),
              is_trained(bias) ? new_floats(bias.sizes()).zero_() : at::Tensor()};
          kernels::attend_backward(
              operands_of<const float>(projected, keys_values, bias, heads), heads, scoring, *mask,
              dropout, matrix_of(grad_output),
              operands_of<float>(gradients[0], gradients[1], gradients[2], heads));
          return gradients;
        });
  }

  at::Tensor attend_cached(const at::Tensor& projected, const at::Tensor& keys_values,
                           const Heads& heads, const Scoring& scoring,
                           const SeenSlots& seen) const override {
    at::Tensor output = new_floats({projected.size(0), heads.width()});
    kernels::attend_cached(operands_of<const float>(projected, keys_values, scoring.bias, heads),
                           heads, scoring, seen.rows, matrix_of(output));
    return output;
  }

  void store(const at::Tensor& projected, const at::Tensor& slots,
             const at::Tensor& keys_values) const override {
    const Matrix table = matrix_of(keys_values);
    const Matrix rows = matrix_of(projected);
    kernels::copy_to_table(rows.column_range(rows.columns - table.columns, table.columns),
                           indices_of(slots, table.rows), table);
  }

  at::Tensor logits(const at::Tensor& hidden, const Affine& head) const override {
    return linear(hidden, head);
  }

  at::Tensor log_probs(const at::Tensor& hidden, const Unembedding& head,
                       const at::Tensor& labels) const override {
    return with_backward(head_losses(hidden, head, labels, 0).neg_(),
                         {hidden, head.weight, head.bias},
                         [=, this](const at::Tensor& grad_output) {
                           const LinearGradients gradients(hidden, head, precision_of(head.weight));
                           const at::Tensor weights = grad_output.neg();
                           head_losses(hidden, head, labels, 0, floats_of(weights), &gradients);
                           return gradients.all();
                         });
  }

  at::Tensor loss(const at::Tensor& hidden, const Unembedding& head, const at::Tensor& labels,
                  double smoothing, const at::Tensor& weights) const override {
    const auto total = [&](const at::Tensor& losses) {
      const float* each = floats_of(losses);
      return new_floats({}).fill_(
          std::inner_product(each, each + losses.numel(), weights.const_data_ptr<double>(), 0.0));
    };
    const std::vector<at::Tensor> inputs{hidden, head.weight, head.bias};
    if (!wants_gradient(inputs)) return total(head_losses(hidden, head, labels, smoothing));
    // The incoming gradient will be 1, so the logits need not be computed a second time.
    const LinearGradients gradients(hidden, head, precision_of(head.weight));
    const at::Tensor factors = as_floats(weights);
    return with_backward(
        total(head_losses(hidden, head, labels, smoothing, floats_of(factors), &gradients)), inputs,
        [all = gradients.all()](const at::Tensor& /*grad_output*/) { return all; });
  }

  std::unique_ptr<Operations> with_packed(const std::vector<at::Tensor>& parameters,
                                          bool in_int8) const override {
    return std::make_unique<FusedOperations>(of_bfloat16_,
                                             std::make_unique<PackedWeights>(parameters, in_int8));
  }

  at::Tensor derived_weight(const void* key,
                            const std::function<at::Tensor()>& compute) const override {
    return packed_ ? packed_->derived(key, compute) : compute();
  }

 private:
  Precision precision_of(const at::Tensor& weight) const {
    return weight.scalar_type() == at::kBFloat16 ? of_bfloat16_ : Precision::kFloat;
  }

  void matmul(ConstMatrix input, const at::Tensor& weight, const at::Tensor& bias,
              Matrix output) const {
    const Precision precision = precision_of(weight);
    const ConstMatrix addend = kernels::each_row(floats_of(bias));
    if (const auto* packed = packed_ ? packed_->find(weight, precision) : nullptr) {
      packed->matmul(input, output, addend);
    } else {
      kernels::matmul(input, weights_of(weight).transposed(), output, addend, precision);
    }
  }

  at::Tensor project(const at::Tensor& input, const Affine& map) const {
    at::Tensor output = new_floats({input.size(0), map.weight.size(0)});
    matmul(matrix_of(as_floats(input)), map.weight, as_floats(map.bias), matrix_of(output));
    return output;
  }

  // Each row's cross-entropy, from the logits of a few rows at a time. With `gradients`, it also
  // adds those of the sum of weights[i] * losses[i].
  at::Tensor head_losses(const at::Tensor& hidden, const Unembedding& head,
                         const at::Tensor& labels, double smoothing, const float* weights = nullptr,
                         const LinearGradients* gradients = nullptr) const {
    // A chunk needs this many rows to amortise reading the head's matrix.
    constexpr int64_t kFewestRows = 240;
    constexpr int64_t kLogitsInCache = 1 << 18;
    const int64_t rows = hidden.size(0);
    const int64_t classes = head.weight.size(0);
    const int64_t step = std::max(kFewestRows, kLogitsInCache / classes);
    const int64_t* targets = indices_of(labels, classes);
    const at::Tensor chunk = new_floats({std::min(step, rows), classes});
    const at::Tensor bias = as_floats(head.bias);
    at::Tensor losses = new_floats({rows});
    for (int64_t top = 0; top < rows; top += step) {
      const at::Tensor part = chunk.narrow(0, 0, std::min(step, rows - top));
      const Matrix logits = matrix_of(part);
      matmul(matrix_of(hidden).row_range(top, logits.rows), head.weight, bias, logits);
      const at::Tensor slopes =
          head.soft_cap > 0 ? apply_soft_cap(part, head.soft_cap) : at::Tensor();
      kernels::cross_entropy(logits, targets + top, static_cast<float>(smoothing),
                             gradients != nullptr ? weights + top : nullptr,
                             floats_of(losses) + top);
      if (gradients == nullptr) continue;
      if (slopes.defined()) part.mul_(slopes);
      gradients->add(logits, top);
    }
    return losses;
  }

  Precision of_bfloat16_;
  std::unique_ptr<PackedWeights> packed_;
};

}  // namespace

const Operations& fused_operations() {
  static const FusedOperations operations(Precision::kBfloat16);
  return operations;
}

const Operations& widening_operations() {
  static const FusedOperations operations(Precision::kFloat);
  return operations;
}

}  // namespace models
