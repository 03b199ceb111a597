#include "models/exported/probe.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/randint.h>

#include <trainhost/error.hpp>

#include "models/exported/interpreter.hpp"

namespace exported {
namespace {

// A mixture of experts rounds a token's result differently beside other tokens.
bool are_alike(const at::Tensor& one, const at::Tensor& other) {
  const double tolerance = one.element_size() == 2 ? 2e-2 : 2e-5;
  return one.sub(other).abs().max().item<double>() <= tolerance * one.abs().max().item<double>();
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
    // A projection that starts at zero would hide what flows through it.
    if (each.is_parameter && !tensor.any().item<bool>()) tensor.normal_(0, 0.1, generator);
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

  const int64_t length = std::min(std::max<int64_t>(graph.time.least, 8), context);
  // Every vocabulary has these ids.
  const at::Tensor ids = at::randint(1, 4, {2, length}, generator);
  const at::Tensor before = run(ids)[0];
  ids[1] = ids[1].remainder(3).add(1);
  if (!are_alike(run(ids)[0], before)) {
    throw th::InputError("a row's logits depend on the other rows of the batch, or on chance");
  }
  ids[0][-1].zero_();
  const bool is_causal = are_alike(run(ids)[0].slice(0, 0, -1), before.slice(0, 0, -1));
  return {is_causal, before.size(1), vocab_size_of(graph, chain, before.size(1))};
}

}  // namespace exported
