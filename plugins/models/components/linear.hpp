// A linear layer, with a low-rank adapter (LoRA) if the options ask for one.
#pragma once

#include "models/components/lora.hpp"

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

// W x + b, plus the adapters' term.
class Linear {
 public:
  Linear(const Scope& scope, const LinearSpec& spec);

  // For Role::kInput and Role::kReplicated.
  at::Tensor forward(const ForwardPass& pass, const at::Tensor& input) const;
  // The same for other tokens than a pass's own, which have their own operations and dropout.
  at::Tensor forward(const Operations& operations, const at::Tensor& input,
                     const Lora::DropoutOf& dropout_of = no_dropout) const;

  // For Role::kOutput: residual + dropout(W x + b + the adapters' term).
  ResidualStream add_to(const at::Tensor& residual, const ForwardPass& pass,
                        const at::Tensor& input, const Dropout& dropout) const;

 private:
  static Dropout no_dropout(double /*rate*/, uint64_t /*id*/) { return {}; }

  LinearSpec::Role role_;
  TensorSlot weight_, bias_;
  Lora lora_;
};

}  // namespace models
