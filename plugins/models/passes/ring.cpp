#include "models/passes/ring.hpp"

#include <ATen/ops/cat.h>

#include "models/operations/tensors.hpp"
#include "models/operations/tiled.hpp"

namespace models {
namespace {

// One step of the ring: the number of keys that one rank holds, and which of this rank's queries
// see them.
struct RingStep {
  int64_t keys = 0;
  std::vector<Tile> tiles;
};

std::span<const int32_t> holders_of(const th_batch& batch) {
  return {batch.holders, static_cast<size_t>(token_count(*batch.causal))};
}

// Consecutive tokens of a sequence that one rank holds.
struct Chunk {
  // How many steps of the ring its keys take to reach this rank.
  int32_t step;
  // Among its holder's tokens.
  TokenRange rows;
  // Its first token's index in the sequence.
  int64_t index;
};

// The first step has this rank's own keys, the second has those of the previous rank, and so on.
std::vector<RingStep> plan_ring(const th_batch& batch, const ProcessGroup& group) {
  std::vector<RingStep> steps(group.size());
  for (size_t i = 0; i < batch.causal->sequence_count; ++i) {
    const auto [first, length] = sequence_of(*batch.causal, i);
    const std::span<const int32_t> holders = holders_of(batch).subspan(first, length);
    std::vector<Chunk> chunks;
    for (auto start = holders.begin(); start != holders.end();) {
      const auto end = std::find_if(start, holders.end(), [&](int32_t at) { return at != *start; });
      const int32_t step = (group.rank() - *start + group.size()) % group.size();
      chunks.push_back({step, {steps.at(step).keys, end - start}, start - holders.begin()});
      steps[step].keys += end - start;
      start = end;
    }
    for (const Chunk& keys : chunks) {
      for (const Chunk& queries : chunks) {
        if (queries.step != 0 || queries.index < keys.index) continue;
        steps[keys.step].tiles.push_back({queries.rows, keys.rows, queries.index == keys.index,
                                          queries.index, keys.index, length});
      }
    }
  }
  return steps;
}

void ring_forward(const ProcessGroup& group, const std::vector<RingStep>& steps,
                  at::Tensor keys_values, TiledAttention& attention) {
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool has_next = i + 1 < steps.size();
    if (has_next) group.start_ring_exchange(keys_values, steps[i + 1].keys);
    attention.add(keys_values, steps[i].tiles);
    if (has_next) keys_values = group.finish_ring_exchange();
  }
}

// The gradient of a rank's keys and values goes around the ring one step behind them, and each rank
// adds its term. So it is back on its own rank one exchange after the last step.
at::Tensor ring_backward(const ProcessGroup& group, const std::vector<RingStep>& steps,
                         at::Tensor keys_values, const at::Tensor& grad_output,
                         TiledAttention& attention) {
  at::Tensor gradient;
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool has_next = i + 1 < steps.size();
    const int64_t next_keys = steps[has_next ? i + 1 : 0].keys;
    if (has_next) group.start_ring_exchange(keys_values, next_keys);
    const at::Tensor term = attention.add_backward(keys_values, steps[i].tiles, grad_output);
    gradient = i == 0 ? term : term.add_(group.finish_ring_exchange());
    if (has_next) keys_values = group.finish_ring_exchange();
    group.start_ring_exchange(gradient, next_keys);
  }
  return group.finish_ring_exchange();
}

}  // namespace

RingPass::RingPass(const Backend& backend, const th_batch& batch, ProcessGroup group)
    : PackedPass(backend, batch, *batch.causal,
                 std::ranges::count(holders_of(batch), group.rank())),
      group_(group) {
  for (int64_t token = 0; token < token_count(*batch.causal); ++token) {
    if (batch.holders[token] == group.rank()) own_.push_back(token);
  }
}

TokenInputs RingPass::inputs() const {
  TokenInputs columns = PackedPass::inputs();
  const at::Tensor own = upload(own_, columns.tokens.device());
  for (at::Tensor* column :
       {&columns.tokens, &columns.positions, &columns.languages, &columns.spans, &columns.types}) {
    if (column->defined()) *column = column->index_select(0, own);
  }
  return columns;
}

at::Tensor RingPass::self_attention(const AttentionSpec& spec, uint64_t id, const at::Tensor& qkv,
                                    const at::Tensor& position_bias) {
  const Heads& heads = spec.heads;
  const at::Tensor keys_values = qkv.detach().slice(1, heads.width());
  const std::vector<RingStep> steps = plan_ring(batch(), group_);
  const auto attention = std::make_shared<TiledAttention>(qkv.narrow(1, 0, heads.width()), heads,
                                                          Scoring{spec.scores, position_bias},
                                                          dropout(spec.dropout, id));
  ring_forward(group_, steps, keys_values.contiguous(), *attention);
  return with_backward(attention->finish(), {qkv, position_bias},
                       [=, group = group_](const at::Tensor& grad_output) {
                         const at::Tensor own = ring_backward(
                             group, steps, keys_values.contiguous(), grad_output, *attention);
                         return Gradients{at::cat({attention->query_gradient(), own}, 1),
                                          attention->bias_gradient()};
                       });
}

Dropout RingPass::dropout(double rate, uint64_t id) const {
  const Dropout all = PackedPass::dropout(rate, id);
  if (!all) return {};
  Dropout own{.rate = rate, .seeds = {}};
  for (const int64_t token : own_) own.seeds.push_back(all.seeds[token]);
  return own;
}

}  // namespace models
