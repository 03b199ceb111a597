#include "models/passes/decoding.hpp"

#include <ATen/core/grad_mode.h>
#include <trainhost/classifier.h>

#include <trainhost/native.hpp>

#include "models/operations/tensors.hpp"

namespace models {
namespace {

template <class Item>
void reorder(std::vector<Item>& items, std::span<const int32_t> parents) {
  std::vector<Item> children;
  children.reserve(parents.size());
  for (const int32_t parent : parents) children.push_back(items.at(parent));
  items = std::move(children);
}

void extend_to(int64_t length, std::vector<int32_t>& slots, KvCache& cache) {
  while (std::ssize(slots) < length) slots.push_back(cache.allocate());
}

}  // namespace

Decoding::Decoding(const Stack* encoder, const Stack& decoder, const Backend& backend,
                   std::shared_ptr<const Operations> packed)
    : encoder_(encoder),
      decoder_(&decoder),
      packed_(std::move(packed)),
      backend_{packed_ ? packed_.get() : backend.local, backend.parallel} {}

Decoding::Prompt Decoding::prompt_in(const th_pack& pack, size_t sequence) {
  const auto [first, count] = sequence_of(pack, sequence);
  Prompt prompt(count);
  size_t field = 0;
  for (const char* name : {TH_TOKENS, TH_POSITIONS, TH_LANGUAGES, kSpansColumn, TH_TOKEN_TYPES}) {
    const std::span<const int32_t> column = integers_of(pack, name);
    for (int64_t i = 0; i < count && !column.empty(); ++i) prompt[i][field] = column[first + i];
    ++field;
  }
  return prompt;
}

std::vector<int32_t> Decoding::cached_prefix(const Prompt& prompt) const {
  std::span<const int32_t> longest;
  for (size_t row = 0; row < rows_.size(); ++row) {
    if (row > 0 && rows_[row].prompt == rows_[row - 1].prompt) continue;
    const auto most = std::span(prompt).first(prompt.size() - 1);
    const size_t common = std::ranges::mismatch(most, *rows_[row].prompt).in1 - most.begin();
    if (common > longest.size()) longest = std::span(cache_.own_slots[row]).first(common);
  }
  // A begin token alone saves too little to give up the attention kernels for whole sequences.
  constexpr size_t kFewestShared = 8;
  if (longest.size() < kFewestShared) return {};
  return {longest.begin(), longest.end()};
}

void Decoding::admit(const th_batch& prompts) {
  const th_pack& pack = *prompts.causal;
  const th_pack* sources = prompts.bidirectional;
  if (!rows_.empty() && cache_.source_slots.empty() != (sources == nullptr)) {
    throw th::InputError("prompts that have a source are mixed with ones that have none");
  }
  if (sources != nullptr && sources->sequence_count != pack.sequence_count) {
    throw th::InputError("a prompt has more than one source");
  }
  has_spans_ |= !integers_of(pack, kSpansColumn).empty();
  std::vector<int32_t> cached;
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    auto prompt = std::make_shared<const Prompt>(prompt_in(pack, i));
    // After a source, the same tokens have other keys and values.
    std::vector<int32_t> slots =
        sources == nullptr ? cached_prefix(*prompt) : std::vector<int32_t>();
    cached.push_back(static_cast<int32_t>(slots.size()));
    extend_to(std::ssize(*prompt), cache_.own_slots.emplace_back(std::move(slots)), cache_.own);
    if (sources != nullptr) {
      extend_to(sequence_of(*sources, i).count, cache_.source_slots.emplace_back(), cache_.source);
    }
    const int32_t last = pack.offsets[i + 1] - 1;
    rows_.push_back({std::move(prompt), integers_of(pack, TH_POSITIONS)[last],
                     integers_of(pack, TH_LANGUAGES)[last]});
  }
  encoder_pass_ =
      sources != nullptr ? std::make_unique<PackedPass>(backend_, prompts, *sources) : nullptr;
  decoder_pass_ = std::make_unique<PrefillPass>(backend_, prompts, cached, cache_);
}

void Decoding::advance(std::span<const int32_t> parents, th::TokenSpan tokens) {
  reorder(rows_, parents);
  reorder(cache_.own_slots, parents);
  if (!cache_.source_slots.empty()) reorder(cache_.source_slots, parents);
  cache_.own.keep_only(cache_.own_slots);
  cache_.source.keep_only(cache_.source_slots);
  std::vector<int32_t> positions;
  std::vector<int32_t> languages;
  for (size_t row = 0; row < rows_.size(); ++row) {
    cache_.own_slots[row].push_back(cache_.own.allocate());
    positions.push_back(++rows_[row].position);
    languages.push_back(rows_[row].language);
  }
  const at::Device device = decoder_->head().device();
  TokenInputs inputs{
      upload(tokens, device), upload(positions, device), upload(languages, device), {}};
  if (has_spans_) inputs.spans = inputs.tokens.new_zeros({std::ssize(tokens)});
  encoder_pass_ = nullptr;
  decoder_pass_ = std::make_unique<DecodePass>(backend_, std::move(inputs), cache_);
}

std::vector<th::Tensor> Decoding::forward(int32_t block, std::vector<th::Tensor> inputs) {
  const at::NoGradGuard no_gradients;
  if (decoder_->has_block(block))
    return decoder_->forward(block, *decoder_pass_, std::move(inputs));
  return encoder_pass_ ? encoder_->forward(block, *encoder_pass_, std::move(inputs)) : inputs;
}

th::Tensor Decoding::logits(const th::Tensor& hidden) {
  const at::NoGradGuard no_gradients;
  const at::Tensor states = th::unwrap(hidden).contiguous();
  return th::wrap(decoder_->head().logits(*backend_.for_tokens(states.size(0)), states));
}

}  // namespace models
