#include "host/health/memory.hpp"

#include "host/config/schema.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/support/phase.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

constexpr const char* kAdviceOnState =
    "The weights and the optimizer's state take the most: lower model.layers or model.width, train "
    "adapters with model.lora_rank, or share them among ranks with parallel.zero.";
constexpr const char* kAdviceOnActivations =
    "Lower train.micro_batch_tokens, or set train.recompute = true. Neither changes the result.";
constexpr const char* kAdviceOnEvaluation =
    "Lower the task's eval.beam or eval.samples, or train.micro_batch_tokens.";
// Of LibTorch's code and of buffers, first touched by the first step.
constexpr int64_t kBytesOfFirstStep = 40'000'000;

int64_t state_bytes(const Training& training) {
  const Parameters& parameters = training.assembly.predictor.parameters;
  int64_t floats = training.optimizer.state_size();
  if (training.assembly.experiment["train"]["average"] > 0) {
    for (const Parameter& each : parameters.all()) floats += each.piece.range.size();
  }
  int64_t bytes = floats * int64_t{sizeof(float)};
  for (const Bucket& bucket : parameters.buckets()) bytes += bucket.bytes();
  return bytes;
}

// A pipeline's first stage has a share of the blocks, but as many passes under way as stages.
int64_t activation_bytes(const Training& training) {
  constexpr int64_t kRowsOfLogits = 240;
  const Assembly& assembly = training.assembly;
  const th_model_info& model = assembly.predictor.model.info();
  const int64_t tokens = training.planner.largest_pass();
  // The first and the last block are small. The backward pass adds the gradients within a block.
  const int64_t per_block = model.activations_per_token / std::max(model.block_count - 2, 1);
  const int64_t kept = assembly.experiment["train"]["recompute"] == true
                           ? int64_t{model.width} * model.block_count + per_block
                           : model.activations_per_token;
  const int64_t floats = tokens * (kept + per_block / 2) +
                         std::min(tokens, kRowsOfLogits) * assembly.predictor.model.vocab_size();
  return floats * int64_t{sizeof(float)} / assembly.mesh.tensor.size() /
         assembly.mesh.context.size();
}

std::string bytes(int64_t count) { return as_bytes(static_cast<double>(count)); }

// The settings that decide the memory: the model's integers that are not defaults, and the batches.
std::vector<std::string> sizes_in(const Experiment& experiment) {
  std::vector<std::string> sizes;
  for (const Section& section : experiment.sections()) {
    for (const th_option& option : section.schema()) {
      const Json& value = section[option.name];
      const bool is_size =
          section.key() == "model" || std::string_view(option.name).starts_with("batch_");
      if (is_size && value.is_number_integer() && value != default_value(option)) {
        sizes.push_back(fmt::format("{}.{} = {}", section.key(), option.name, value.dump()));
      }
    }
  }
  return sizes;
}

}  // namespace

MemoryEstimate::MemoryEstimate(const Training& training)
    : state(state_bytes(training)),
      activations(activation_bytes(training)),
      is_one_of_several(training.assembly.mesh.all.size() > 1) {
  if (device_name() == "cpu") program = resident_memory() + kBytesOfFirstStep;
}

std::string MemoryEstimate::description() const {
  return fmt::format(
      "about {}{}: {} of weights, gradients and optimizer state, {} of activations{}",
      bytes(state + activations + program), is_one_of_several ? " on rank 0" : "", bytes(state),
      bytes(activations), program == 0 ? "" : fmt::format(", {} for the program", bytes(program)));
}

void MemoryEstimate::warn_if_above_available() const {
  if (program == 0 || state + activations <= available_memory()) return;
  warn("the run needs about {} of memory, and {} is available. {}", bytes(state + activations),
       bytes(available_memory()), state > activations ? kAdviceOnState : kAdviceOnActivations);
}

void MemoryEstimate::refuse_if_far_too_large(const Experiment& experiment) const {
  // Below this, swap or an estimate that is too high may yet let it run.
  const int64_t limit = std::max<int64_t>(256'000'000'000, 2 * available_memory());
  if (program == 0 || state + activations <= limit) return;
  refuse("with {}, the run needs about {} of memory, and {} is available. {}",
         fmt::join(sizes_in(experiment), ", "), bytes(state + activations),
         bytes(available_memory()), state > activations ? kAdviceOnState : kAdviceOnActivations);
}

int with_advice_on_memory(const std::function<int()>& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    const auto says = [&](const char* words) {
      return message.find(words) != std::string_view::npos;
    };
    if (!says("out of memory") && !says("bad_alloc") && !says("can't allocate memory")) throw;
    const Phase::Kind* phase = Phase::last_failed();
    const bool is_of_state = phase == nullptr || phase == &Phase::kStarting;
    const char* advice = phase == &Phase::kEvaluation ? kAdviceOnEvaluation : kAdviceOnActivations;
    fail("out of memory in {}. {} The cause: {}", (is_of_state ? &Phase::kStarting : phase)->name,
         is_of_state ? kAdviceOnState : advice, message);
  }
}

}  // namespace trainhost
