// A linear layer, with a low-rank adapter (LoRA) if the options ask for one.
#pragma once

#include "models/components/scope.hpp"
#include "models/operations/operations.hpp"

namespace models {

struct LinearSpec {
  // A sublayer's input projection is column-parallel under tensor parallelism, and its output
  // projection is row-parallel. A replicated layer is whole on every rank.
  enum class Role { kInput, kOutput, kReplicated };

  int64_t inputs;
  // The sizes of the output's sections, such as queries, keys and values. Each is sharded
  // separately.
  th::Shape outputs;
  bool bias;
  Role role = Role::kInput;
  // By default, the distribution that `init_scheme` gives to this role.
  std::optional<th::Init> init{};
};

// W x + b + scale * B A x. Under tensor parallelism, one of A and B is sharded as W is.
class Linear {
 public:
  Linear(const Scope& scope, const LinearSpec& spec);

  // For Role::kInput and Role::kReplicated.
  at::Tensor forward(const Operations& operations, const at::Tensor& input) const;

  // For Role::kOutput: residual + dropout(W x + b + scale * B A x).
  at::Tensor add_to(const at::Tensor& residual, const Operations& operations,
                    const at::Tensor& input, const Dropout& dropout) const;

 private:
  // scale * A x
  at::Tensor low_rank(const Operations& operations, const at::Tensor& input) const;

  LinearSpec::Role role_;
  double lora_scale_;
  TensorSlot weight_, bias_, lora_a_, lora_b_;
};

}  // namespace models
