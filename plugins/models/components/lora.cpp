#include "models/components/lora.hpp"

#include <ATen/ops/block_diag.h>
#include <ATen/ops/cat.h>

#include <cmath>

#include "models/lora/names.hpp"

namespace models {

Lora::Lora(const Scope& linear, const th::Parameter& weight)
    : is_on_(linear.uses_adapters()),
      scale_(linear.model().lora.scale),
      dropout_(linear.model().lora.dropout) {
  const LoraSpec& spec = linear.model().lora;
  const int64_t inputs = weight.shape[1];
  const th::Shape row_sections = weight.split_axis == 0 ? weight.sections : th::Shape();
  if (weight.split_axis == 1) first_column_ = linear.shard_start(inputs);

  const auto declare = [&](const Scope& scope, int64_t rows, const th::Shape& sections) {
    const th::Init uniform{TH_INIT_UNIFORM, 1 / std::sqrt(static_cast<double>(inputs))};
    th::Parameter a = scope.describe("lora_a", {spec.rank, inputs}, TH_ROLE_WEIGHT, uniform);
    th::Parameter b = scope.describe("lora_b", {rows, spec.rank}, TH_ROLE_WEIGHT, {});
    a.is_frozen = b.is_frozen = false;
    b.sections = sections;
    if (weight.split_axis == 1) {
      a.split_axis = 1;
      a.sections = weight.sections;
    }
    adapters_.push_back({scope.id(), scope.declare(a), scope.declare(b)});
  };

  const std::vector<std::string> parts = lora::parts_of(linear.name());
  if (spec.is_fused || parts.empty() || parts.size() != row_sections.size()) {
    if (lora::is_targeted({linear.name()}, spec)) declare(linear, weight.shape[0], row_sections);
    return;
  }
  for (size_t part = 0; part < parts.size(); ++part) {
    const int64_t rows = row_sections[part];
    if (lora::is_targeted({linear.name(), part}, spec)) {
      declare(linear / parts[part], rows, {rows});
    } else {
      (adapters_.empty() ? rows_before_ : adapters_.back().rows_after) += linear.shard_size(rows);
    }
  }
}

at::Tensor Lora::add_to_output(const at::Tensor& output, const Operations& operations,
                               const at::Tensor& input, const DropoutOf& dropout_of) const {
  const Operations& local = operations.local();
  const at::Tensor low_rank = project_down(
      local, input, [&](uint64_t id) { return operations.drop(input, dropout_of(dropout_, id)); });
  const at::Tensor b = local.derived_weight(&adapters_.front().b, [&] { return joined_b(); });
  return local.add_linear(output, operations.gather_tokens(low_rank), {b, {}}, {});
}

at::Tensor Lora::add_to_sum(const at::Tensor& sum, const Operations& operations,
                            const at::Tensor& input, const DropoutOf& dropout_of,
                            const Dropout& output_dropout) const {
  const Operations& local = operations.local();
  // The input has all the tokens and a shard of the channels, which the mask must count from.
  const at::Tensor low_rank = project_down(local, input, [&](uint64_t id) {
    return local.drop(input, dropout_of(dropout_, id).from_channel(first_column_));
  });
  return operations.add_linear(sum, low_rank, {*adapters_.front().b, {}}, output_dropout);
}

at::Tensor Lora::project_down(const Operations& local, const at::Tensor& input,
                              const std::function<at::Tensor(uint64_t id)>& drop) const {
  const auto joined = [&](int64_t axis, const auto& tensor_of) {
    std::vector<at::Tensor> tensors(adapters_.size());
    std::ranges::transform(adapters_, tensors.begin(), tensor_of);
    return tensors.size() == 1 ? tensors[0] : at::cat(tensors, axis);
  };
  // Each adapter has a dropout mask of its own, as in peft.
  const auto alone = [&](const Adapter& each) {
    return local.linear(drop(each.id), {*each.a, {}});
  };
  const auto joined_a = [&] { return joined(0, [](const Adapter& each) { return *each.a; }); };
  const at::Tensor product =
      dropout_ > 0
          ? joined(1, alone)
          : local.linear(input, {local.derived_weight(&adapters_.front().a, joined_a), {}});
  return scale_ == 1 ? product : product.mul(scale_);
}

at::Tensor Lora::joined_b() const {
  std::vector<at::Tensor> blocks;
  const auto skip = [&](int64_t rows) {
    if (rows > 0) blocks.push_back(adapters_.front().b->new_empty({rows, 0}));
  };
  skip(rows_before_);
  for (const Adapter& adapter : adapters_) {
    blocks.push_back(*adapter.b);
    skip(adapter.rows_after);
  }
  return blocks.size() == 1 ? blocks[0] : at::block_diag(blocks);
}

}  // namespace models
