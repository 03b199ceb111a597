#include "host/model/block_runner.hpp"

#include "host/support/phase.hpp"
#include "host/support/signals.hpp"

namespace trainhost {

BlockRunner::BlockRunner(const Model& model, const Parameters& parameters)
    : model_(model),
      parameters_(parameters),
      own_blocks_(parameters.own_blocks().size()),
      forward_link_(parameters.mesh(), PipelineLink::kForward) {
  std::iota(own_blocks_.begin(), own_blocks_.end(), parameters.own_blocks().begin);
}

bool BlockRunner::any_rank_has_work(bool has_one) const {
  const auto [has_work, is_stopping] = mesh().lockstep.any(std::array{has_one, is_interrupted()});
  is_interrupt_shared_ = is_stopping;
  if (is_stopping) interrupt();
  return has_work;
}

void BlockRunner::in_lockstep(const std::function<void()>& work) const {
  is_interrupt_shared_ = false;
  try {
    work();
  } catch (const th::Error& error) {
    // Something other than a pass noticed the signal, so the other ranks are yet to hear of it.
    if (error.code() == TH_ERROR_INTERRUPTED && !is_interrupt_shared_) any_rank_has_work(false);
    throw;
  }
  while (any_rank_has_work(false)) for_each_block(own_blocks_, [](int32_t /*block*/) {});
}

th::Tensor BlockRunner::forward(int64_t rows, const RunBlock& run) const {
  any_rank_has_work(true);
  const NoGradients no_gradients;
  Activations current = mesh().is_first_stage() ? Activations() : forward_link_.receive();
  for_each_block(own_blocks_, [&](int32_t block) { current = run(block, current); });
  if (mesh().is_last_stage()) return model_.hidden_in(current, rows);
  forward_link_.send(current).wait();
  return {};
}

th::Tensor BlockRunner::from_head(const th::Shape& shape, th_dtype dtype,
                                  const std::function<th::Tensor()>& compute) const {
  const Group& stages = mesh().pipeline;
  if (stages.size() == 1) return compute();
  th::Tensor result =
      mesh().is_last_stage() ? compute().call("contiguous") : uninitialized(shape, dtype);
  if (result.size() > 0) stages.channel().broadcast(result, stages.size() - 1).wait();
  return result;
}

void BlockRunner::for_each_block(std::span<const int32_t> blocks,
                                 const std::function<void(int32_t)>& visit) const {
  for (size_t i = 0; i < blocks.size(); ++i) {
    const std::vector<Bucket*>& buckets = parameters_.used_by(blocks[i]);
    std::ranges::for_each(buckets, &Bucket::unshard);
    if (i + 1 < blocks.size()) {
      std::ranges::for_each(parameters_.used_by(blocks[i + 1]), &Bucket::start_unshard);
    }
    visit(blocks[i]);
    report_progress();
    std::ranges::for_each(buckets, &Bucket::reshard);
  }
}

}  // namespace trainhost
