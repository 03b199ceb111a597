#include "host/train/memory.hpp"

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

int64_t state_bytes(const TrainConfig& train, const Parameters& parameters, int64_t floats) {
  if (train.average > 0) {
    for (const Parameter& each : parameters.all()) floats += each.shard_spec.range.size();
  }
  int64_t bytes = floats * int64_t{sizeof(float)};
  for (const Bucket& bucket : parameters.buckets()) bytes += bucket.bytes();
  return bytes;
}

// Pipeline stages do not divide this: the first has a part of the blocks, but as many micro-batches
// in flight as there are stages.
int64_t activation_bytes(const TrainConfig& train, const Predictor& predictor, int64_t tokens) {
  constexpr int64_t kRowsOfLogits = 240;
  constexpr int64_t kLogitsOnGpu = int64_t{1} << 28;
  const th_model_info& model = predictor.model().info();
  const Mesh& mesh = predictor.mesh();
  // The first and the last block are small. The backward pass adds the gradients within a block.
  const int64_t per_block = model.activations_per_token / std::max(model.block_count - 2, 1);
  const int64_t kept = train.recompute ? int64_t{model.width} * model.block_count + per_block
                                       : model.activations_per_token;
  const int64_t vocab_size = predictor.model().vocab_size();
  const int64_t logits = is_on_gpu() ? std::min(tokens * vocab_size, kLogitsOnGpu)
                                     : std::min(tokens, kRowsOfLogits) * vocab_size;
  const int64_t values = tokens * (kept + per_block / 2) + logits;
  // In 16 bits, a GPU keeps only the inputs of a block's two norms in fp32.
  const int64_t bytes = is_on_gpu() && train.precision != Precision::kFp32
                            ? 2 * (values + 2 * tokens * model.width * model.block_count)
                            : 4 * values;
  // The graphs keep their own memory, so a pass that is not replayed needs as much again.
  const int64_t pools = is_on_gpu() && train.cuda_graphs ? 2 : 1;
  return pools * bytes / mesh.tensor.size() / mesh.context.size();
}

std::string bytes(int64_t count) { return as_bytes(static_cast<double>(count)); }

// The settings that decide the memory: the model's integers that are not defaults, and the batches.
std::vector<std::string> sizes_in(const Experiment& experiment) {
  std::vector<std::string> sizes;
  for (const Section& section : experiment.sections()) {
    for (const th_option& option : section.schema()) {
      const Json& value = section[option];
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

MemoryEstimate::MemoryEstimate(const TrainConfig& train, const Predictor& predictor,
                               int64_t optimizer_floats, int64_t micro_batch_tokens)
    : state_(state_bytes(train, predictor.parameters(), optimizer_floats)),
      activations_(activation_bytes(train, predictor, micro_batch_tokens)),
      program_(is_on_gpu() ? 0 : resident_memory() + kBytesOfFirstStep),
      is_one_of_several_(predictor.mesh().all.size() > 1) {}

std::string MemoryEstimate::description() const {
  return fmt::format(
      "about {}{}: {} of weights, gradients and optimizer state, {} of activations{}",
      bytes(state_ + activations_ + program_), is_one_of_several_ ? " on rank 0" : "",
      bytes(state_), bytes(activations_),
      program_ == 0 ? "" : fmt::format(", {} for the program", bytes(program_)));
}

std::string MemoryEstimate::shortage() const {
  return fmt::format("the run needs about {} of {}, and {} is available. {}",
                     bytes(state_ + activations_), is_on_gpu() ? "GPU memory" : "memory",
                     bytes(available_device_memory()),
                     state_ > activations_ ? kAdviceOnState : kAdviceOnActivations);
}

void MemoryEstimate::warn_if_above_available() const {
  if (state_ + activations_ > available_device_memory()) warn("{}", shortage());
}

void MemoryEstimate::refuse_if_far_too_large(const Experiment& experiment) const {
  // Below these limits, swap or an estimate that is too high may yet let it run. A GPU has no swap,
  // and the size of the state is exact.
  const int64_t available = available_device_memory();
  const bool is_hopeless =
      is_on_gpu() ? state_ + activations_ / 2 > available
                  : state_ + activations_ > std::max<int64_t>(256'000'000'000, 2 * available);
  if (!is_hopeless) return;
  refuse("with {}, {}", fmt::join(sizes_in(experiment), ", "), shortage());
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
