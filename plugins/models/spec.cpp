#include "models/spec.hpp"

#include <cmath>

namespace models {
namespace {

// The sizes of a batch's sequences, as one attention sublayer sees them.
struct AttentionLoad {
  int64_t queries = 0;
  int64_t keys = 0;
  // Of a query and a key that it attends to.
  int64_t pairs = 0;
};

struct BatchLoad {
  AttentionLoad encoder, decoder, cross;
};

BatchLoad load_of(const th_batch& batch) {
  const auto length = [](const th_pack* pack, size_t sequence) -> int64_t {
    return pack->offsets[sequence + 1] - pack->offsets[sequence];
  };
  const auto count = [](const th_pack* pack) { return pack != nullptr ? pack->sequence_count : 0; };
  BatchLoad load;
  for (size_t i = 0; i < count(batch.bidirectional); ++i) {
    const int64_t tokens = length(batch.bidirectional, i);
    load.encoder.keys = load.encoder.queries += tokens;
    load.encoder.pairs += tokens * tokens;
  }
  for (size_t i = 0; i < count(batch.causal); ++i) {
    const int64_t tokens = length(batch.causal, i);
    const int32_t* shared = batch.causal->shared_prefixes;
    load.decoder.keys = load.decoder.queries += tokens - (shared != nullptr ? shared[i] : 0);
    load.decoder.pairs += tokens * (tokens + 1) / 2;
    if (batch.bidirectional == nullptr) continue;
    load.cross.queries += tokens;
    load.cross.keys = load.encoder.keys;
    load.cross.pairs += tokens * length(batch.bidirectional, batch.sources[i]);
  }
  return load;
}

// The channels of the outputs of the MLP's up projection and of its activation.
int64_t inner_channels(const MlpSpec& mlp) { return mlp.hidden_size * (mlp.is_gated() ? 3 : 2); }

}  // namespace

std::vector<double> geometric_frequencies(int64_t count, double base, double steps) {
  std::vector<double> frequencies(count);
  for (double i = 0; double& frequency : frequencies) frequency = std::pow(base, -i++ / steps);
  return frequencies;
}

Sides ModelSpec::sides() const {
  if (encoder && decoder) return Sides::kBoth;
  return encoder ? Sides::kEncoder : Sides::kDecoder;
}

std::vector<const StackSpec*> ModelSpec::stacks() const {
  std::vector<const StackSpec*> all;
  if (encoder) all.push_back(&*encoder);
  if (decoder) all.push_back(&*decoder);
  return all;
}

// A sublayer saves its input, that input's norm, and the tensors between its two projections.
int64_t ModelSpec::activations_per_token() const {
  const auto of_attention = [&](const AttentionSpec& attention) {
    const int64_t queries_keys = attention.heads.width() + attention.heads.kv_width();
    return 2 * width + (attention.qk_norm ? 3 : 2) * queries_keys;
  };
  int64_t most = 0;
  for (const StackSpec* stack : stacks()) {
    int64_t total = 0;
    for (const LayerSpec& layer : stack->layers) {
      total += of_attention(layer.attention) + 2 * width + inner_channels(layer.mlp);
      if (layer.residual.kind == ResidualSpec::Kind::kSandwich) total += 2 * width;
      if (layer.cross_attention) total += of_attention(*layer.cross_attention);
      if (stack->embedding_shortcuts) total += width;
    }
    most = std::max(most, total);
  }
  return most;
}

// A source's token has keys and values for cross-attention in place of self-attention.
int64_t ModelSpec::cached_per_token() const {
  if (!decoder) return 0;
  int64_t total = 0;
  for (const LayerSpec& layer : decoder->layers) {
    const int64_t cross = layer.cross_attention ? layer.cross_attention->heads.kv_width() : 0;
    total += 2 * std::max(layer.attention.heads.kv_width(), cross);
  }
  return total;
}

double ModelSpec::flops(const th_batch& batch, size_t labels, int64_t vocab_size) const {
  // The multiplications of a forward pass: by weights, and between queries, keys and values.
  int64_t by_weights = static_cast<int64_t>(labels) * width *
                       (vocab_size + (stacks().back()->head.transform ? width : 0));
  int64_t in_attention = 0;
  const auto add_attention = [&](const Heads& heads, const AttentionLoad& load) {
    by_weights += 2 * width * (load.queries * heads.width() + load.keys * heads.kv_width());
    in_attention += 2 * heads.width() * load.pairs;
  };
  const BatchLoad load = load_of(batch);
  const auto add_stack = [&](const StackSpec& stack, const AttentionLoad& own) {
    for (const LayerSpec& layer : stack.layers) {
      add_attention(layer.attention.heads, own);
      if (layer.cross_attention) add_attention(layer.cross_attention->heads, load.cross);
      by_weights += own.queries * width * inner_channels(layer.mlp);
    }
  };
  if (encoder) add_stack(*encoder, load.encoder);
  if (decoder) add_stack(*decoder, load.decoder);
  // The backward pass adds one matmul for each operand that needs a gradient. Under LoRA, the
  // weights need none.
  const double matmuls = lora.rank > 0 ? 2 : 3;
  return 2 * (matmuls * static_cast<double>(by_weights) + 3 * static_cast<double>(in_attention));
}

}  // namespace models
