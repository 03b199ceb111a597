#include "host/train/pipeline_schedule.hpp"

#include <ranges>

#include "host/support/error.hpp"
#include "host/support/phase.hpp"

namespace trainhost {
namespace {

// A failure in backward comes from code that ran forward earlier, so the message names every plugin
// that may be at fault.
void blame_failure_on(const std::string& suspects, const std::function<void()>& run_backward) {
  try {
    const CurrentCall current(suspects, "backward");
    th::check(th::guard(run_backward));
  } catch (const th::Error& error) {
    if (std::string_view(error.what()).find("failed in backward") != std::string_view::npos) throw;
    fail("the {} failed in backward: {}", suspects, error.what());
  }
}

// From the gradients of a block's outputs to those of its inputs.
Activations backward_through(const Activations& inputs, const Activations& outputs,
                             const Activations& output_gradients) {
  Activations roots;
  Activations root_gradients;
  Activations results(inputs.size());
  const auto add = [&](size_t input, const th::Tensor& term) {
    if (term) results[input] = results[input] ? results[input].call("add.Tensor", term) : term;
  };
  for (size_t i = 0; i < output_gradients.size(); ++i) {
    if (!output_gradients[i] || !is_differentiable(outputs.at(i))) continue;
    const auto handed_on = std::ranges::find(inputs, outputs[i].get(), &th::Tensor::get);
    if (handed_on != inputs.end()) {
      add(handed_on - inputs.begin(), output_gradients[i]);
    } else {
      roots.push_back(outputs[i]);
      root_gradients.push_back(output_gradients[i]);
    }
  }
  backward(roots, root_gradients);
  for (size_t i = 0; i < inputs.size(); ++i) add(i, take_gradient(inputs[i]));
  return results;
}

// In 1F1B, a stage runs ahead only as far as it takes to fill those after it.
size_t warmup_micro_batches(const Group& stages, PipelineKind kind) {
  if (stages.size() > 1 && kind == PipelineKind::kAllForwardAllBackward) return SIZE_MAX;
  return stages.size() - 1 - stages.rank();
}

}  // namespace

PipelineSchedule::PipelineSchedule(const Config& config, const Predictor& predictor,
                                   Gradients& gradients)
    : block_runner_(predictor.block_runner()),
      mesh_(block_runner_.mesh()),
      gradients_(gradients),
      recomputes_(config.train.recompute),
      warmup_micro_batches_(warmup_micro_batches(mesh_.pipeline, config.parallel.schedule)),
      backward_link_(mesh_, PipelineLink::kBackward) {
  for (const int32_t block : block_runner_.own_blocks() | std::views::reverse) {
    if (block >= gradients.first_trained_block()) trained_blocks_from_last_.push_back(block);
  }
  // NCCL connects two ranks at their first transfer, and holds up both meanwhile. In the middle of
  // a schedule, that could deadlock.
  if (!mesh_.is_first_stage()) block_runner_.forward_link().receive();
  if (!mesh_.is_last_stage()) {
    block_runner_.forward_link().send({th::Tensor::zeros({1})}).wait();
    backward_link_.receive();
  }
  if (!mesh_.is_first_stage()) backward_link_.send({th::Tensor::zeros({1})}).wait();
  if (config.train.cuda_graphs) {
    cuda_graphs_.emplace(
        predictor, [this](const MicroBatch& micro) { return backward(forward(micro), false); });
  }
}

Losses PipelineSchedule::forward_backward(std::span<const TaskBatch> batches,
                                          size_t most_micro_batches, double loss_scale) {
  std::map<const Task*, double> counts;
  for (const TaskBatch& batch : batches) counts[batch.task] += batch.stats.count;
  std::vector<MicroBatch> micro_batches;
  Losses losses;
  for (const TaskBatch& batch : batches) losses.measures.push_back(batch.task->loss_measures());
  for (size_t i = 0; i < batches.size(); ++i) {
    const Task* task = batches[i].task;
    for (const Batch* packed : batches[i].trained_batches()) {
      micro_batches.push_back({task, packed, loss_scale * batches[i].weight / counts[task],
                               batches[i].request.step, &losses.measures[i]});
      losses.micro_batches.push_back({i, micro_batches.back().scale});
    }
  }
  // From ZeRO-2 on, every micro-batch has collectives, so a rank with fewer runs empty ones.
  if (mesh_.zero >= 2) micro_batches.resize(most_micro_batches);

  const std::vector<th::Tensor> values = run(micro_batches);
  for (size_t i = 0; i < losses.micro_batches.size(); ++i)
    losses.micro_batches[i].value = values[i];
  return losses;
}

std::vector<th::Tensor> PipelineSchedule::run(std::span<const MicroBatch> batches) {
  if (cuda_graphs_) return cuda_graphs_->run(batches);
  std::vector<th::Tensor> losses;
  std::deque<InFlight> in_flight;
  for (size_t started = 0; losses.size() < batches.size();) {
    if (started < batches.size() && in_flight.size() <= warmup_micro_batches_) {
      in_flight.push_back(forward(batches[started++]));
    } else {
      losses.push_back(backward(std::move(in_flight.front()), losses.size() + 1 == batches.size()));
      in_flight.pop_front();
    }
  }
  sending_back_.wait();
  return losses;
}

// The last block is never recomputed, since its backward pass follows its forward pass at once.
bool PipelineSchedule::recomputes(int32_t block) const {
  return recomputes_ && block + 1 < block_runner_.model().info().block_count;
}

PipelineSchedule::InFlight PipelineSchedule::forward(const MicroBatch& micro) const {
  const Phase phase(Phase::kForward);
  InFlight flight{micro};
  const bool is_real = micro.batch != nullptr;
  Activations current;
  if (is_real && !mesh_.is_first_stage()) current = block_runner_.forward_link().receive();
  block_runner_.for_each_block(block_runner_.own_blocks(), [&](int32_t block) {
    if (!is_real) return;
    const bool follows_training = block > gradients_.first_trained_block();
    // Inputs that were received, or made without a graph, cannot tell whether they need a gradient.
    const bool lack_history = flight.blocks.empty() || recomputes(block - 1);
    for (th::Tensor& input : current) {
      input = as_leaf(input, follows_training && (lack_history || is_differentiable(input)));
    }
    BlockActivations& saved = flight.blocks.emplace_back(std::move(current));
    if (recomputes(block)) {
      const NoGradients no_gradients;
      current = block_runner_.model().forward(block, *micro.batch, saved.inputs);
    } else {
      current = saved.outputs = block_runner_.model().forward(block, *micro.batch, saved.inputs);
    }
  });
  if (is_real && !mesh_.is_last_stage())
    flight.sending = block_runner_.forward_link().send(current);
  return flight;
}

th::Tensor PipelineSchedule::backward(InFlight flight, bool is_last_micro_batch) {
  const Phase phase(Phase::kBackward);
  const Model& model = block_runner_.model();
  const bool is_real = flight.micro.batch != nullptr;
  th::Tensor loss;
  Activations gradients;
  if (is_real && mesh_.is_last_stage()) {
    loss = run_head(flight, gradients);
  } else if (is_real) {
    gradients = backward_link_.receive();
    flight.sending.wait();
  }
  block_runner_.for_each_block(trained_blocks_from_last_, [&](int32_t block) {
    gradients_.before_backward(block);
    if (is_real) {
      BlockActivations& saved = flight.blocks.back();
      if (recomputes(block))
        saved.outputs = model.forward(block, *flight.micro.batch, saved.inputs);
      blame_failure_on(model.plugin().title(), [&] {
        gradients = backward_through(saved.inputs, saved.outputs, gradients);
      });
      flight.blocks.pop_back();
    }
    gradients_.after_backward(block, is_last_micro_batch);
  });
  if (is_real && !mesh_.is_first_stage()) {
    sending_back_.wait();
    sending_back_ = backward_link_.send(gradients);
  }
  return loss;
}

th::Tensor PipelineSchedule::run_head(const InFlight& flight, Activations& gradients) const {
  const auto& [task, batch, step_scale, step, measures] = flight.micro;
  const Model& model = block_runner_.model();
  const th::Tensor output = model.hidden_in(flight.blocks.back().outputs, batch->output_tokens());
  if (!task->has_own_loss() && batch->labels().size() == 0) {
    // The labels are with other context ranks, whose backward pass needs this one's.
    gradients = {output.call("zeros_like")};
    return {};
  }
  // Each tensor rank computes the whole loss, and the step's is the sum over all ranks.
  const double scale = step_scale / mesh_.tensor.size();
  const th::Tensor hidden = as_leaf(output, is_differentiable(output));
  bool has_gradient = false;
  const auto backward_from = [&](const th::Tensor& scaled) {
    if (!is_differentiable(scaled)) return;
    has_gradient = true;
    blame_failure_on(fmt::format("{} or the {}", model.plugin().title(), task->plugin().title()),
                     [&] { trainhost::backward(scaled); });
  };
  ModelOutput head(block_runner_, *batch, hidden,
                   [&](const th::Tensor& term) { backward_from(term.call("mul.Scalar", scale)); });
  const th::Tensor loss = task->has_own_loss()
                              ? task->loss(head, step, *measures).call("mul.Scalar", scale)
                              : head.loss(task->info().label_smoothing, scale);
  backward_from(loss);
  if (!has_gradient) {
    fail("the loss of the {} depends on no trainable parameter of the {}", task->plugin().title(),
         model.plugin().title());
  }
  gradients = {take_gradient(hidden)};
  return loss.call("detach");
}

}  // namespace trainhost
