// A layer's linear map, with its low-rank adapter if it has one (LoRA).
#pragma once

#include "models/layers/scope.hpp"
#include "models/operations/operations.hpp"

namespace models {

// W x + b + scale * B A x. Under tensor parallelism, A or B is divided as W is and the other not.
class Linear {
 public:
  // As in Scope::linear. From here on, it must not move.
  void declare(const Scope& scope, const th::Shape& outputs, int64_t inputs,
               Stage stage = Stage::kInner) {
    scope.linear(map_.weight, map_.bias, outputs, inputs, stage);
    scope.adapter(a_.weight, b_.weight, outputs, inputs, stage);
    scale_ = scope.plan().form->lora_scale;
  }

  bool is_bound() const { return map_.weight.defined(); }

  at::Tensor apply(const Operations& operations, const at::Tensor& input) const {
    const at::Tensor output = operations.linear(input, map_);
    return is_adapted() ? output.add(operations.linear(reduced(operations, input), b_)) : output;
  }

  // residual + dropout(this(input))
  at::Tensor add_to(const at::Tensor& residual, const Operations& operations,
                    const at::Tensor& input, const Dropout& dropout) const {
    const at::Tensor sum = operations.add_linear(residual, input, map_, dropout);
    return is_adapted() ? operations.add_linear(sum, reduced(operations, input), b_, dropout) : sum;
  }

 private:
  bool is_adapted() const { return a_.weight.defined(); }

  at::Tensor reduced(const Operations& operations, const at::Tensor& input) const {
    return operations.undivided().linear(input, a_).mul(scale_);
  }

  Affine map_, a_, b_;
  double scale_ = 0;
};

}  // namespace models
