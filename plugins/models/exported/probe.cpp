#include "models/exported/probe.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/randint.h>

#include <trainhost/error.hpp>

#include "models/exported/interpreter.hpp"

namespace exported {
namespace {

// A mixture of experts rounds a token's result differently beside other tokens, by a share of the
// largest value. A huge one, as of a masked logit, must not widen the others' tolerance.
bool are_alike(const at::Tensor& one, const at::Tensor& other) {
  const at::Tensor sizes = one.abs();
  const at::Tensor largest = sizes.masked_fill(sizes.ge(1e3), 0).max();
  return one.sub(other).abs().le(sizes.maximum(largest).mul(2e-5)).all().item<bool>();
}

int64_t vocab_size_of(const Graph& graph, const Chain& chain, int64_t width) {
  if (!chain.head) return width;
  const std::vector<int64_t>& sizes = graph.state[chain.head->weight].stored.sizes;
  const bool fits =
      sizes.size() == 2 && sizes[1] == width &&
      (!chain.head->bias || graph.state[*chain.head->bias].stored.sizes == std::vector{sizes[0]});
  if (!fits) throw th::InputError("its last linear layer does not fit its input");
  return sizes[0];
}

}  // namespace

Behaviour probe(const Archive& archive, const Graph& graph, const Chain& chain, int64_t context) {
  const at::NoGradGuard no_gradients;
  const at::Generator generator = at::detail::createCPUGenerator(1);
  std::vector<at::Tensor> state;
  for (const State& each : graph.state) {
    const at::Tensor& tensor = state.emplace_back(archive.read(each.stored));
    // A projection that starts near zero would hide what flows through it.
    if (each.is_parameter && tensor.abs().lt(1e-3).all().item<bool>())
      tensor.normal_(0, 0.1, generator);
  }
  const auto run = [&](const at::Tensor& ids) {
    std::vector<at::Tensor> values;
    for (const Block& block : chain.blocks)
      values = run_block(graph, block, ids, state, values, {});
    const at::Tensor& output = values.at(0);
    if (output.dim() != 3 || output.sizes().slice(0, 2) != ids.sizes() || output.numel() == 0) {
      throw th::InputError("its output must be logits of [batch, time, vocabulary]");
    }
    if (!output.isfinite().all().item<bool>()) throw th::InputError("its output is not finite");
    return output;
  };

  const int64_t length = std::min(std::max<int64_t>(graph.time.least, 64), context);
  const int64_t rows = std::clamp<int64_t>(graph.batch.most.value_or(3), 1, 3);
  const int64_t middle = rows / 2;
  // Every vocabulary has these ids.
  const at::Tensor ids = at::randint(4, {rows, length}, generator);
  const at::Tensor before = run(ids)[middle];
  const at::Tensor changed = ids.add(1).remainder_(4);
  changed[middle] = ids[middle];
  if (!are_alike(run(changed)[middle], before)) {
    throw th::InputError("a row's logits depend on the other rows of the batch");
  }

  // The prefix is odd, so that it ends inside any chunk that the module treats as one.
  const int64_t prefix = std::min(length / 4 * 2 + 1, length - 1);
  const auto keeps_prefix = [&](const at::Tensor& row) {
    return are_alike(run(row.unsqueeze(0))[0].narrow(0, 0, prefix), before.narrow(0, 0, prefix));
  };
  changed[middle].slice(0, prefix).add_(1).remainder_(4);
  const bool is_causal = keeps_prefix(changed[middle]);
  const bool ignores_padding =
      is_causal && prefix >= graph.time.least && keeps_prefix(ids[middle].narrow(0, 0, prefix));
  return {is_causal, ignores_padding, before.size(1), vocab_size_of(graph, chain, before.size(1))};
}

}  // namespace exported
