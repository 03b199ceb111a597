#include "host/model/batch.hpp"

#include <trainhost/random.h>

#include <bit>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

// A token costs attention in proportion to its position. So each sequence is cut into two chunks
// for each rank, which gets an early one and a late one. The first rank rotates, which balances
// sequences that are shorter than the number of chunks.
std::vector<int32_t> zigzag(std::span<const int32_t> offsets, int ranks) {
  std::vector<int32_t> holders;
  for (size_t sequence = 0; sequence + 1 < offsets.size(); ++sequence) {
    const int64_t length = offsets[sequence + 1] - offsets[sequence];
    for (int64_t token = 0; token < length; ++token) {
      const int64_t chunk = token * 2 * ranks / length;
      const int64_t turn = std::min(chunk, 2 * ranks - 1 - chunk);
      holders.push_back(static_cast<int32_t>((turn + sequence) % ranks));
    }
  }
  return holders;
}

// How many first tokens a sequence shares with the one before it, or 0 if that would not pay.
int32_t shared_prefix(const th::Sequence* previous, const th::Sequence& sequence) {
  const auto is_alike = [&](const auto& columns) {
    const auto name = [](const auto& column) -> std::string_view { return column.first; };
    return std::ranges::equal(sequence.*columns, previous->*columns, {}, name, name);
  };
  if (previous == nullptr || previous->attention != TH_CAUSAL || sequence.attention != TH_CAUSAL ||
      !is_alike(&th::Sequence::more_integers) || !is_alike(&th::Sequence::more_floats)) {
    return 0;
  }
  const int64_t length = std::ssize(sequence.tokens);
  int64_t count = length - 1;
  const auto compare = [&](const auto& own, const auto& other) {
    const auto start = std::span(own).first(count);
    count = std::ranges::mismatch(start, other).in1 - start.begin();
  };
  compare(sequence.tokens, previous->tokens);
  compare(sequence.positions, previous->positions);
  compare(sequence.languages, previous->languages);
  for (size_t i = 0; i < sequence.more_integers.size(); ++i) {
    compare(sequence.more_integers[i].second, previous->more_integers[i].second);
  }
  for (size_t i = 0; i < sequence.more_floats.size(); ++i) {
    compare(sequence.more_floats[i].second, previous->more_floats[i].second);
  }
  return count >= std::max<int64_t>(length / 8, 8) ? static_cast<int32_t>(count) : 0;
}

// The tokens that an example adds to a batch which ends with `previous`, if that is not null.
int64_t added_tokens(const Example* previous, const Example& example, bool shares_prefixes) {
  int64_t shared = 0;
  const th::Sequence* last = previous != nullptr ? &previous->sequences.back() : nullptr;
  for (const th::Sequence& sequence : example.sequences) {
    if (shares_prefixes) shared += shared_prefix(std::exchange(last, &sequence), sequence);
  }
  return example.token_count() - shared * 3 / 4;
}

// Rounds up to one of eight sizes between each two powers of two, which adds at most an eighth.
int32_t padded_size(int32_t size) {
  const int32_t unit = std::max(static_cast<int32_t>(std::bit_floor<uint32_t>(size)) / 8, 1);
  return (size + unit - 1) / unit * unit;
}

int32_t next_power_of_two(int32_t size) {
  return static_cast<int32_t>(std::bit_ceil<uint32_t>(size));
}

// Pads the rows that have a label, and returns the weight of each row.
std::vector<double> pad_labels(std::vector<int64_t>& rows, std::vector<int64_t>& labels,
                               int64_t tokens, double weight) {
  const int64_t size = padded_size(static_cast<int32_t>(rows.size()));
  std::vector<double> weights(rows.size(), weight);
  if (size < tokens) {
    rows.resize(size);
    labels.resize(size);
    weights.resize(size);
    return weights;
  }
  // As many rows as there are tokens must be those tokens, in order.
  std::vector<int64_t> by_token(tokens);
  weights.assign(tokens, 0);
  for (size_t i = 0; i < rows.size(); ++i) {
    by_token[rows[i]] = labels[i];
    weights[rows[i]] = weight;
  }
  labels = std::move(by_token);
  rows.resize(tokens);
  std::iota(rows.begin(), rows.end(), 0);
  return weights;
}

}  // namespace

void Batch::Pack::add(const th::Sequence& sequence, int32_t example, uint64_t key,
                      int32_t shared_prefix) {
  shared_prefixes_.push_back(shared_prefix);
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

void Batch::Pack::pad() {
  const int32_t tokens = offsets_.back();
  int32_t longest = 0;
  for (int32_t i = 0; i < size(); ++i) longest = std::max(longest, offsets_[i + 1] - offsets_[i]);
  const bool is_uniform = longest * size() == tokens;
  if (is_uniform && (size() != 1 || padded_size(tokens) == tokens)) return;

  // Each added sequence needs at least one token, and may have at most `length_bound_`.
  length_bound_ = next_power_of_two(longest);
  const auto added_tokens = [&](int32_t added) { return padded_size(tokens + added) - tokens; };
  int32_t added = next_power_of_two(size() + 1) - size();
  while (added_tokens(added) > added * length_bound_) added += size() + added;
  for (int32_t left = added_tokens(added); added > 0; --added) {
    th::Sequence filler;
    filler.tokens = filler.positions = filler.languages = th::Tokens(left / added);
    filler.labels = th::Tokens(left / added, TH_NO_LABEL);
    add(filler, examples_.back(), 0, 0);
    left -= left / added;
  }
  // The memory-efficient attention kernel refuses a bound above the number of tokens.
  length_bound_ = std::min(length_bound_, offsets_.back());
}

std::string Batch::Pack::shape() const {
  std::string text = length_bound_ == 0
                         ? fmt::to_string(offsets_)
                         : fmt::format("{} {} {}", size(), offsets_.back(), length_bound_);
  for (const Column& column : columns_) text += fmt::format(" {}:{}", column.name, column.dtype);
  return text;
}

void Batch::Pack::overwrite_with(const Pack& other) {
  if (length_bound_ > 0) {
    std::ranges::copy(other.offsets_, offsets_.begin());
    offsets_tensor_.call("copy_", other.offsets_tensor_);
  }
  for (size_t i = 0; i < columns_.size(); ++i) {
    std::ranges::copy(other.columns_[i].words, columns_[i].words.begin());
    columns_[i].tensor.call("copy_", other.columns_[i].tensor);
  }
}

const th_pack* Batch::Pack::finalize() {
  if (keys_.empty()) return nullptr;
  views_.clear();
  offsets_tensor_ = th::Tensor::of(offsets_);
  for (Column& column : columns_) {
    column.words.resize(offsets_.back());
    column.tensor =
        column.dtype == TH_F32
            ? th::Tensor::of(column.words).call("view.dtype", th::Dtype{TH_F32})
            : th::Tensor::of(std::vector<int64_t>(column.words.begin(), column.words.end()));
    views_.push_back({column.name.c_str(), column.words.data(), column.tensor.get()});
  }
  pack_ = {sizeof(th_pack),
           keys_.size(),
           offsets_.data(),
           examples_.data(),
           keys_.data(),
           views_.data(),
           views_.size(),
           offsets_tensor_.get(),
           std::ranges::max(shared_prefixes_) > 0 ? shared_prefixes_.data() : nullptr,
           length_bound_};
  return &pack_;
}

Batch::Batch(std::span<const Example> examples, const std::optional<Training>& training,
             bool shares_prefixes)
    : training_(training) {
  if (examples.empty()) fail("a batch has no example");
  const th::Sequence* previous = nullptr;
  for (int32_t index = 0; index < std::ssize(examples); ++index) {
    int32_t source = -1;
    uint64_t within = 0;
    for (const th::Sequence& sequence : examples[index].sequences) {
      const bool is_causal = sequence.attention == TH_CAUSAL;
      if (!is_causal) source = bidirectional_.size();
      if (is_causal && source >= 0) sources_.push_back(source);
      (is_causal ? causal_ : bidirectional_)
          .add(sequence, index, th_random(examples[index].key, within++),
               shared_prefix(previous, sequence));
      if (shares_prefixes) previous = &sequence;
    }
  }
  batch_.example_count = examples.size();
  if (bidirectional_.size() > 0 && std::ssize(sources_) != causal_.size()) {
    fail("a batch mixes examples that have a source with ones that have none");
  }
  finalize();
}

Batch::Batch(const Batch& other) : Batch(other, other.label_weight_) {}

Batch::Batch(const Batch& other, std::optional<double> label_weight)
    : training_(other.training_),
      label_weight_(label_weight),
      causal_(other.causal_),
      bidirectional_(other.bidirectional_),
      sources_(other.sources_),
      batch_(other.batch_) {
  if (label_weight && !other.label_weight_) (causal_.size() > 0 ? causal_ : bidirectional_).pad();
  finalize();
}

void Batch::finalize() {
  const Group context = training_ ? training_->context : Group();
  if (context.size() > 1) {
    if (bidirectional_.size() > 0) refuse("parallel.context divides only causal sequences");
    holders_ = zigzag(causal_.offsets(), context.size());
  }
  batch_.causal = causal_.finalize();
  batch_.bidirectional = bidirectional_.finalize();
  batch_.sources = sources_.empty() ? nullptr : sources_.data();
  batch_.training = training_ && training_->has_dropout ? 1 : 0;
  batch_.key = training_ ? training_->step_key : 0;
  batch_.holders = holders_.empty() ? nullptr : holders_.data();

  const th::Tokens& all = (batch_.causal != nullptr ? causal_ : bidirectional_).labels();
  std::vector<int64_t> rows;
  std::vector<int64_t> labels;
  for (size_t token = 0; token < all.size(); ++token) {
    has_labels_ |= all[token] != TH_NO_LABEL;
    if (!holders_.empty() && holders_[token] != context.rank()) continue;
    if (all[token] != TH_NO_LABEL) {
      rows.push_back(output_tokens_);
      labels.push_back(all[token]);
    }
    ++output_tokens_;
  }
  if (label_weight_) {
    label_weights_ = th::Tensor::of(pad_labels(rows, labels, output_tokens_, *label_weight_));
  }
  rows_ = th::Tensor::of(rows);
  labels_ = th::Tensor::of(labels);
}

std::string Batch::shape() const {
  return fmt::format("{} {} {} {}", causal_.shape(), bidirectional_.shape(), sources_,
                     rows_.size());
}

void Batch::overwrite_with(const Batch& other) {
  causal_.overwrite_with(other.causal_);
  bidirectional_.overwrite_with(other.bidirectional_);
  rows_.call("copy_", other.rows_);
  labels_.call("copy_", other.labels_);
  if (label_weights_) label_weights_.call("copy_", other.label_weights_);
}

std::deque<Batch> pack_batches(std::span<const Example> examples, int64_t max_tokens,
                               const std::optional<Batch::Training>& training,
                               bool shares_prefixes) {
  std::deque<Batch> batches;
  while (!examples.empty()) {
    size_t count = 1;
    for (int64_t tokens = added_tokens(nullptr, examples[0], shares_prefixes);
         count < examples.size(); ++count) {
      tokens += added_tokens(&examples[count - 1], examples[count], shares_prefixes);
      if (tokens > max_tokens) break;
    }
    batches.emplace_back(examples.first(count), training, shares_prefixes);
    examples = examples.subspan(count);
  }
  return batches;
}

}  // namespace trainhost
