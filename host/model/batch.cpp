#include "host/model/batch.hpp"

#include <trainhost/random.h>

#include "host/support/error.hpp"

namespace trainhost {

void Batch::Pack::add(const th::Sequence& sequence, int32_t example, uint64_t key) {
  offsets_.push_back(offsets_.back() + static_cast<int32_t>(sequence.tokens.size()));
  examples_.push_back(example);
  keys_.push_back(key);
  append(TH_TOKENS, TH_I32, sequence.tokens.data());
  append(TH_LABELS, TH_I32, sequence.labels.data());
  append(TH_POSITIONS, TH_I32, sequence.positions.data());
  append(TH_LANGUAGES, TH_I32, sequence.languages.data());
  for (const auto& [name, items] : sequence.more_integers) append(name, TH_I32, items.data());
  for (const auto& [name, items] : sequence.more_floats) append(name, TH_F32, items.data());
}

// Sequences that lack a column get zeros in it.
void Batch::Pack::append(std::string_view name, th_dtype dtype, const void* data) {
  const auto found = std::ranges::find(columns_, name, &Column::name);
  Column& column =
      found != columns_.end() ? *found : columns_.emplace_back(std::string(name), dtype);
  const int32_t start = offsets_[offsets_.size() - 2];
  column.words.resize(offsets_.back());
  std::memcpy(&column.words[start], data, (offsets_.back() - start) * sizeof(int32_t));
}

const th_pack* Batch::Pack::seal() {
  if (keys_.empty()) return nullptr;
  for (Column& column : columns_) {
    column.words.resize(offsets_.back());
    column.tensor =
        column.dtype == TH_F32
            ? th::Tensor::of(column.words).call("view.dtype", th::Dtype{TH_F32})
            : th::Tensor::of(std::vector<int64_t>(column.words.begin(), column.words.end()));
    views_.push_back({column.name.c_str(), column.words.data(), column.tensor.get()});
  }
  pack_ = {sizeof(th_pack), keys_.size(),  offsets_.data(), examples_.data(),
           keys_.data(),    views_.data(), views_.size()};
  return &pack_;
}

Batch::Batch(std::span<const Example> examples, bool training, uint64_t step_key) {
  if (examples.empty()) fail("a batch has no example");
  for (int32_t index = 0; index < std::ssize(examples); ++index) {
    int32_t source = -1;
    uint64_t within = 0;
    for (const th::Sequence& sequence : examples[index].sequences) {
      const bool is_causal = sequence.attention == TH_CAUSAL;
      if (!is_causal) source = bidirectional_.size();
      if (is_causal && source >= 0) sources_.push_back(source);
      (is_causal ? causal_ : bidirectional_)
          .add(sequence, index, th_random(examples[index].key, within++));
    }
  }
  batch_.example_count = examples.size();
  batch_.causal = causal_.seal();
  batch_.bidirectional = bidirectional_.seal();
  batch_.sources = sources_.empty() ? nullptr : sources_.data();
  batch_.training = training ? 1 : 0;
  batch_.key = step_key;
  if (batch_.bidirectional != nullptr && std::ssize(sources_) != causal_.size()) {
    fail("a batch mixes examples that have a source with ones that have none");
  }

  const th::Tokens& all = (batch_.causal != nullptr ? causal_ : bidirectional_).labels();
  std::vector<int64_t> rows;
  std::vector<int64_t> labels;
  for (int64_t row = 0; row < std::ssize(all); ++row) {
    if (all[row] == TH_NO_LABEL) continue;
    rows.push_back(row);
    labels.push_back(all[row]);
  }
  rows_ = th::Tensor::of(rows);
  labels_ = th::Tensor::of(labels);
}

int64_t Batch::output_tokens() const {
  const th_pack& pack = *th_output_pack(&batch_);
  return pack.offsets[pack.sequence_count];
}

std::deque<Batch> pack_batches(std::span<const Example> examples, int64_t max_tokens, bool training,
                               uint64_t step_key) {
  std::deque<Batch> batches;
  while (!examples.empty()) {
    size_t count = 1;
    for (int64_t tokens = examples[0].token_count(); count < examples.size(); ++count) {
      tokens += examples[count].token_count();
      if (tokens > max_tokens) break;
    }
    batches.emplace_back(examples.first(count), training, step_key);
    examples = examples.subspan(count);
  }
  return batches;
}

}  // namespace trainhost
