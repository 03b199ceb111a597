// The low-rank adapters (LoRA) of one linear layer: scale * B A dropout(x).
//
// A layer that fuses several projections has an adapter for each one that is targeted. They are
// computed together, with their A's stacked and their B's on the diagonal of one matrix.
#pragma once

#include "models/components/forward_pass.hpp"
#include "models/components/scope.hpp"

namespace models {

class Lora {
 public:
  // Gives the dropout for the input's tokens, as ForwardPass::dropout does.
  using DropoutOf = std::function<Dropout(double rate, uint64_t id)>;

  Lora() = default;
  // Declares the adapters that the options ask for. Under tensor parallelism, A is sharded as the
  // weight's columns are, and B as its rows are.
  Lora(const Scope& linear, const th::Parameter& weight);

  // Whether it has adapters, and they are switched on.
  explicit operator bool() const { return !adapters_.empty() && *is_on_; }

  // Adds the adapters' term to the result of Operations::linear.
  at::Tensor add_to_output(const at::Tensor& output, const Operations& operations,
                           const at::Tensor& input, const DropoutOf& dropout_of) const;
  // The same for Operations::add_linear, with the dropout that it was given.
  at::Tensor add_to_sum(const at::Tensor& sum, const Operations& operations,
                        const at::Tensor& input, const DropoutOf& dropout_of,
                        const Dropout& output_dropout) const;

 private:
  struct Adapter {
    uint64_t id;
    TensorSlot a, b;
    // This rank's rows of the projections without an adapter that directly follow this one.
    int64_t rows_after = 0;
  };

  // scale * A dropout(x), for all the adapters side by side. `drop` applies an adapter's dropout.
  at::Tensor project_down(const Operations& local, const at::Tensor& input,
                          const std::function<at::Tensor(uint64_t id)>& drop) const;
  at::Tensor joined_b() const;

  const bool* is_on_ = nullptr;
  double scale_ = 0;
  double dropout_ = 0;
  // The first of the weight's columns that this rank holds.
  int64_t first_column_ = 0;
  // As `rows_after`, for those before the first adapter.
  int64_t rows_before_ = 0;
  std::vector<Adapter> adapters_;
};

}  // namespace models
