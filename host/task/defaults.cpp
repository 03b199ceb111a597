#include "host/task/defaults.hpp"

#include <bit>

namespace trainhost {
namespace {

constexpr int64_t kBatchSize = 32;

// The most that a warm start takes by default.
constexpr int32_t kFineTuningLength = 1024;
constexpr int64_t kFineTuningBatchTokens = 8192;

constexpr int64_t kActivationBytes = int64_t{2} << 30;
// A CPU gains little speed from larger micro-batches.
constexpr int64_t kTokensToFillACpu = 256;

bool is_warm_start(const Json& config) { return !nested_member(config, "model.init").is_null(); }

// A power of two. There is no limit if the model does not say what a token takes.
int64_t tokens_in(int64_t bytes, const Predictor& predictor) {
  const int64_t per_token = predictor.model().info().activations_per_token;
  if (per_token <= 0) return INT64_MAX;
  bytes *= int64_t{predictor.mesh().tensor.size()} * predictor.mesh().context.size();
  return static_cast<int64_t>(
      std::bit_floor(std::max<uint64_t>(bytes / per_token / sizeof(float), 1)));
}

}  // namespace

int32_t default_length(const th_model_info& model, ModelSource source) {
  if (source.checkpoint != nullptr) {
    const Json& stored = member(source.checkpoint->find("warm_start"), "default_length");
    return stored.is_null() ? model.context : std::clamp(stored.get<int32_t>(), 1, model.context);
  }
  return source.init == nullptr ? model.context : std::min(model.context, kFineTuningLength);
}

int64_t default_batch_size(const Section& task, int32_t length, ModelSource source) {
  if (source.checkpoint != nullptr && is_warm_start((*source.checkpoint)["config"])) {
    const Json& stored = nested_member((*source.checkpoint)["config"], task.key() + ".batch_size");
    if (!stored.is_null()) return stored;
  }
  return source.init == nullptr ? kBatchSize
                                : std::min(kBatchSize, kFineTuningBatchTokens / length);
}

int64_t default_micro_batch_tokens(const Predictor& predictor, bool generates) {
  // A GPU needs large micro-batches to keep busy.
  if (is_on_gpu()) return micro_batch_tokens_that_fit(predictor);
  const int64_t most = tokens_in(kActivationBytes, predictor);
  const int64_t weights = predictor.parameters().count();
  const bool is_mostly_frozen = predictor.parameters().count(true) < weights / 2;
  if (!is_mostly_frozen || generates) return most;
  // Adapters are chosen to save memory, of which activations would otherwise take the most.
  const int64_t half_the_weights = weights * int64_t{sizeof(float)} / 2;
  return std::min(most, std::max(tokens_in(half_the_weights, predictor), kTokensToFillACpu));
}

int64_t micro_batch_tokens_that_fit(const Predictor& predictor) {
  // A weight that is trained has a gradient and two moments too.
  const int64_t floats = predictor.parameters().count() + 3 * predictor.parameters().count(true);
  const int64_t left = predictor.mesh().memory_per_rank - floats * int64_t{sizeof(float)};
  return tokens_in(std::max(left / 2, kActivationBytes), predictor);
}

}  // namespace trainhost
