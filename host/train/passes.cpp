#include "host/train/passes.hpp"

#include <ranges>

#include "host/support/error.hpp"
#include "host/support/phase.hpp"

namespace trainhost {
namespace {

// A failure in backward comes from code that ran forward earlier, so name all whose it may be.
void blaming(const std::string& suspects, const std::function<void()>& run_backward) {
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

// One forward, one backward: a stage runs ahead only as far as it takes to fill those after it.
size_t lead_of(const Group& stages, const Section& parallel) {
  if (stages.size() > 1 && parallel["schedule"] == "afab") return SIZE_MAX;
  return stages.size() - 1 - stages.rank();
}

}  // namespace

Passes::Passes(const Assembly& assembly, Gradients& gradients)
    : chain_(assembly.predictor.chain()),
      mesh_(chain_.mesh()),
      gradients_(gradients),
      recomputes_(assembly.experiment["train"]["recompute"]),
      lead_(lead_of(mesh_.pipeline, assembly.experiment["parallel"])),
      backward_pipe_(mesh_, Pipe::kBackward) {
  for (const int32_t block : chain_.own_blocks() | std::views::reverse) {
    if (block >= gradients.first_trained_block()) trained_blocks_from_last_.push_back(block);
  }
  // NCCL connects two ranks at their first transfer, and holds up both meanwhile. In the middle of
  // a schedule, that could deadlock.
  if (!mesh_.is_first_stage()) chain_.pipe().receive();
  if (!mesh_.is_last_stage()) {
    chain_.pipe().send({th::Tensor::zeros({1})}).wait();
    backward_pipe_.receive();
  }
  if (!mesh_.is_first_stage()) backward_pipe_.send({th::Tensor::zeros({1})}).wait();
  if (assembly.experiment["train"]["cuda_graphs"] == true) {
    replays_.emplace(assembly.predictor.parameters,
                     [this](const MicroBatch& micro) { return backward(forward(micro), false); });
  }
}

std::vector<th::Tensor> Passes::run(std::span<const MicroBatch> batches) {
  if (replays_) return replays_->run(batches);
  std::vector<th::Tensor> losses;
  std::deque<Trip> under_way;
  for (size_t started = 0; losses.size() < batches.size();) {
    if (started < batches.size() && under_way.size() <= lead_) {
      under_way.push_back(forward(batches[started++]));
    } else {
      losses.push_back(backward(std::move(under_way.front()), losses.size() + 1 == batches.size()));
      under_way.pop_front();
    }
  }
  sending_back_.wait();
  return losses;
}

// The last block is next in line anyway.
bool Passes::recomputes(int32_t block) const {
  return recomputes_ && block + 1 < chain_.model().info().block_count;
}

Passes::Trip Passes::forward(const MicroBatch& micro) const {
  const Phase phase(Phase::kForward);
  Trip trip{micro};
  const bool is_real = micro.batch != nullptr;
  Activations current;
  if (is_real && !mesh_.is_first_stage()) current = chain_.pipe().receive();
  chain_.with_weights(chain_.own_blocks(), [&](int32_t block) {
    if (!is_real) return;
    const bool follows_training = block > gradients_.first_trained_block();
    // Inputs that were received, or made without a graph, cannot tell whether they need a gradient.
    const bool lack_history = trip.legs.empty() || recomputes(block - 1);
    for (th::Tensor& input : current) {
      input = as_leaf(input, follows_training && (lack_history || is_differentiable(input)));
    }
    Leg& leg = trip.legs.emplace_back(std::move(current));
    if (recomputes(block)) {
      const NoGradients no_gradients;
      current = chain_.model().forward(block, *micro.batch, leg.inputs);
    } else {
      current = leg.outputs = chain_.model().forward(block, *micro.batch, leg.inputs);
    }
  });
  if (is_real && !mesh_.is_last_stage()) trip.sending = chain_.pipe().send(current);
  return trip;
}

th::Tensor Passes::backward(Trip trip, bool is_last_pass) {
  const Phase phase(Phase::kBackward);
  const Model& model = chain_.model();
  const bool is_real = trip.micro.batch != nullptr;
  th::Tensor loss;
  Activations flowing;
  if (is_real && mesh_.is_last_stage()) {
    loss = run_head(trip, flowing);
  } else if (is_real) {
    flowing = backward_pipe_.receive();
    trip.sending.wait();
  }
  chain_.with_weights(trained_blocks_from_last_, [&](int32_t block) {
    gradients_.before(block);
    if (is_real) {
      Leg& leg = trip.legs.back();
      if (recomputes(block)) leg.outputs = model.forward(block, *trip.micro.batch, leg.inputs);
      blaming(model.plugin().title(),
              [&] { flowing = backward_through(leg.inputs, leg.outputs, flowing); });
      trip.legs.pop_back();
    }
    gradients_.after(block, is_last_pass);
  });
  if (is_real && !mesh_.is_first_stage()) {
    sending_back_.wait();
    sending_back_ = backward_pipe_.send(flowing);
  }
  return loss;
}

th::Tensor Passes::run_head(const Trip& trip, Activations& gradients) const {
  const auto& [task, batch, step_scale] = trip.micro;
  const Model& model = chain_.model();
  const th::Tensor output = model.hidden_in(trip.legs.back().outputs, batch->output_tokens());
  if (!task->has_own_loss() && batch->labels().size() == 0) {
    // The labels are with other context ranks, whose backward pass needs this one's.
    gradients = {output.call("zeros_like")};
    return {};
  }
  // Each tensor rank computes the whole loss, and the step's is the sum over all ranks.
  const double scale = step_scale / mesh_.tensor.size();
  const th::Tensor hidden = as_leaf(output, is_differentiable(output));
  Forward head(chain_, *batch, hidden);
  const th::Tensor loss = task->has_own_loss() ? task->loss(head).call("mul.Scalar", scale)
                                               : head.loss(task->info().label_smoothing, scale);
  if (!is_differentiable(loss)) {
    fail("the loss of the {} depends on no trainable parameter of the {}", task->plugin().title(),
         model.plugin().title());
  }
  blaming(fmt::format("{} or the {}", model.plugin().title(), task->plugin().title()),
          [&] { trainhost::backward(loss); });
  gradients = {take_gradient(hidden)};
  return loss.call("detach");
}

}  // namespace trainhost
