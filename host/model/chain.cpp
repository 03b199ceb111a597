#include "host/model/chain.hpp"

#include "host/support/phase.hpp"
#include "host/support/signals.hpp"

namespace trainhost {

Chain::Chain(const Model& model, const Parameters& parameters)
    : model_(model),
      parameters_(parameters),
      own_blocks_(parameters.own_blocks().size()),
      pipe_(parameters.mesh(), Pipe::kForward) {
  std::iota(own_blocks_.begin(), own_blocks_.end(), parameters.own_blocks().begin);
}

bool Chain::anyone_has_a_pass(bool has_one) const {
  const std::vector<double> votes =
      mesh().lockstep.reduced({has_one ? 1.0 : 0.0, is_interrupted() ? 1.0 : 0.0}, Reduction::kMax);
  is_called_off_ = votes[1] > 0;
  if (is_called_off_) interrupt();
  return votes[0] > 0;
}

void Chain::together(const std::function<void()>& work) const {
  is_called_off_ = false;
  try {
    work();
  } catch (const th::Error& error) {
    // Something other than a pass noticed the signal, so the other ranks are yet to hear of it.
    if (error.code() == TH_ERROR_INTERRUPTED && !is_called_off_) anyone_has_a_pass(false);
    throw;
  }
  while (anyone_has_a_pass(false)) with_weights(own_blocks_, [](int32_t /*block*/) {});
}

th::Tensor Chain::pass(int64_t rows, const RunBlock& run) const {
  anyone_has_a_pass(true);
  const NoGradients no_gradients;
  Activations current = mesh().is_first_stage() ? Activations() : pipe_.receive();
  with_weights(own_blocks_, [&](int32_t block) { current = run(block, current); });
  if (mesh().is_last_stage()) return model_.hidden_in(current, rows);
  pipe_.send(current).wait();
  return {};
}

th::Tensor Chain::from_head(const th::Shape& shape, th_dtype dtype,
                            const std::function<th::Tensor()>& compute) const {
  const Group& stages = mesh().pipeline;
  if (stages.size() == 1) return compute();
  th::Tensor result =
      mesh().is_last_stage() ? compute().call("contiguous") : uninitialized(shape, dtype);
  if (result.size() > 0) stages.channel().broadcast(result, stages.size() - 1).wait();
  return result;
}

void Chain::with_weights(std::span<const int32_t> blocks,
                         const std::function<void(int32_t)>& visit) const {
  for (size_t i = 0; i < blocks.size(); ++i) {
    const std::vector<Bucket*>& buckets = parameters_.used_by(blocks[i]);
    std::ranges::for_each(buckets, &Bucket::fetch);
    if (i + 1 < blocks.size()) {
      std::ranges::for_each(parameters_.used_by(blocks[i + 1]), &Bucket::start_fetching);
    }
    visit(blocks[i]);
    show_sign_of_life();
    std::ranges::for_each(buckets, &Bucket::drop_weights);
  }
}

}  // namespace trainhost
