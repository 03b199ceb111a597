#include "host/data/sampler.hpp"

#include <trainhost/random.hpp>

#include "host/data/permutation.hpp"
#include "host/support/error.hpp"

namespace trainhost {

// A checkpoint may hold thousands of samples, so they are written without names.
void to_json(Json& json, const Sampler::Sample& sample) {
  json = {sample.source, sample.position, sample.tokens};
}
void from_json(const Json& json, Sampler::Sample& sample) {
  sample = {json.at(0), json.at(1), json.at(2)};
}

Sampler::Sampler(std::vector<Source> sources, Rules rules, uint64_t key)
    : sources_(std::move(sources)), rules_(std::move(rules)), key_(key) {}

Sampler::State Sampler::initial_state() const {
  return {std::vector<uint64_t>(sources_.size()), std::vector<double>(sources_.size()), {}, {}};
}

std::pair<uint64_t, uint64_t> Sampler::index_and_epoch_key(size_t source, uint64_t position) const {
  const uint64_t size = sources_[source].corpus->size();
  const uint64_t epoch_key = th_random(th::subkey(key_, sources_[source].name), position / size);
  return {permute(position % size, size, epoch_key), epoch_key};
}

Record Sampler::read(const Sample& sample) const {
  const auto [index, epoch_key] = index_and_epoch_key(sample.source, sample.position);
  return sources_[sample.source].corpus->at(index, epoch_key);
}

std::vector<double> Sampler::probabilities_at(int64_t step) const {
  std::vector<double> probabilities;
  for (const Source& source : sources_) probabilities.push_back(source.weight.at(step));
  const double largest = std::ranges::max(probabilities);
  if (largest == 0) return {};
  for (double& probability : probabilities) {
    probability = std::pow(probability / largest, 1 / rules_.temperature.at(step));
  }
  const double total = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  for (double& probability : probabilities) probability /= total;
  return probabilities;
}

Sampler::Sample Sampler::take(State& state, std::span<const double> probabilities) const {
  if (!state.pending.empty()) {
    const Sample sample = state.pending.front();
    state.pending.pop_front();
    return sample;
  }
  size_t source = sources_.size();
  for (size_t i = 0; i < sources_.size(); ++i) {
    state.credits[i] += probabilities[i];
    const bool is_owed_most = source == sources_.size() || state.credits[i] > state.credits[source];
    if (probabilities[i] > 0 && is_owed_most) source = i;
  }
  state.credits[source] -= 1;
  const uint64_t position = state.positions[source]++;
  return {source, position,
          sources_[source].corpus->tokens_in(index_and_epoch_key(source, position).first)};
}

// A record that exceeds the limit by itself makes a batch of its own.
bool Sampler::fits(size_t records, int64_t tokens) const {
  return records == 1 ||
         (std::cmp_less_equal(records, rules_.max_records) && tokens <= rules_.max_tokens);
}

std::vector<Sampler::Sample> Sampler::next(State& state, int64_t step) const {
  const std::vector<double> probabilities = probabilities_at(step);
  if (probabilities.empty()) return {};
  std::vector<Sample> batch;
  if (rules_.group_by_length) {
    if (state.batches.empty()) batch_by_length(state, step);
    batch = std::move(state.batches.front());
    state.batches.pop_front();
    return batch;
  }
  for (int64_t tokens = 0; std::cmp_less(batch.size(), rules_.max_records);) {
    const Sample sample = take(state, probabilities);
    tokens += std::max<int64_t>(sample.tokens, 1);
    if (!fits(batch.size() + 1, tokens)) {
      state.pending.push_front(sample);
      break;
    }
    batch.push_back(sample);
  }
  return batch;
}

// Draws records for many batches, sorts them by length, and cuts them into batches in random order.
void Sampler::batch_by_length(State& state, int64_t step) const {
  constexpr int64_t kBatchesInPool = 50;
  const std::vector<double> probabilities = probabilities_at(step);
  uint64_t all_records = 0;
  for (const Source& source : sources_) all_records += source.corpus->size();
  // A pool ends with its epoch, so that no record comes again before all have come once.
  const uint64_t left_in_epoch =
      all_records - (sources_.size() == 1 ? state.positions[0] % all_records : 0);

  std::vector<Sample> pool;
  const size_t limit = state.pending.empty() ? left_in_epoch : state.pending.size();
  for (int64_t tokens = 0; pool.size() < limit && tokens / kBatchesInPool < rules_.max_tokens &&
                           std::ssize(pool) / kBatchesInPool < rules_.max_records;) {
    tokens += pool.emplace_back(take(state, probabilities)).tokens;
  }
  std::ranges::stable_sort(pool, {}, &Sample::tokens);
  int64_t tokens = 0;
  for (const Sample& sample : pool) {
    tokens += sample.tokens;
    if (state.batches.empty() || !fits(state.batches.back().size() + 1, tokens)) {
      state.batches.emplace_back();
      tokens = sample.tokens;
    }
    state.batches.back().push_back(sample);
  }
  th::Random(th_random(key_, step)).shuffle(state.batches);
}

Json Sampler::save(const State& state) const {
  return {{"positions", state.positions},
          {"credits", state.credits},
          {"held", state.pending},
          {"batches", state.batches},
          {"limits", limits()}};
}

Sampler::State Sampler::load(const Json& saved) const {
  State state{saved.at("positions"), saved.at("credits"), saved.at("held"), saved.at("batches")};
  const auto is_foreign = [&](const Sample& sample) { return sample.source >= sources_.size(); };
  const auto has_foreign = [&](const auto& samples) {
    return std::ranges::any_of(samples, is_foreign);
  };
  if (state.positions.size() != sources_.size() || state.credits.size() != sources_.size() ||
      has_foreign(state.pending) || std::ranges::any_of(state.batches, has_foreign)) {
    refuse("the checkpoint is damaged: its place in the data does not fit the datasets");
  }
  if (saved.at("limits") == limits()) return state;
  for (const std::vector<Sample>& batch : state.batches) {
    state.pending.insert(state.pending.end(), batch.begin(), batch.end());
  }
  state.batches.clear();
  std::ranges::stable_sort(state.pending, {}, &Sample::position);
  return state;
}

}  // namespace trainhost
