#include "host/generate/search.hpp"

#include <cmath>

#include "host/generate/logits_processors.hpp"
#include "host/support/error.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {
namespace {

using Searches = std::span<Search* const>;

GenerationRequest checked(GenerationRequest request) {
  const auto& sequences = request.prompt.sequences;
  if (sequences.back().attention != TH_CAUSAL ||
      std::ranges::count(sequences, TH_CAUSAL, &th::Sequence::attention) != 1) {
    fail("a prompt must end with its one causal sequence");
  }
  const th_decoding& decoding = request.decoding;
  if (decoding.beam > 1 && decoding.temperature > 0) {
    refuse("beam search does not sample: choose a beam or a temperature");
  }
  if (decoding.beam > 1 && decoding.hypotheses > decoding.beam) {
    refuse("a beam of {} cannot give {} hypotheses", decoding.beam, decoding.hypotheses);
  }
  return request;
}

// Searches that agree in these can be given their tokens by the same operators.
auto settings_of(const Search* search) {
  const th_decoding& decoding = search->request.decoding;
  return std::tuple(search->request.config, decoding.beam, decoding.temperature, decoding.top_k,
                    decoding.top_p);
}

// As in transformers, a beam search processes log-probabilities, and the others process logits.
th::Tensor log_probs_for(Searches searches, const th::Tensor& logits) {
  const auto normalized = [](const th::Tensor& rows) { return rows.call("log_softmax.int", 1); };
  const GenerationRequest& first = searches.front()->request;
  if (!has_logits_processors(*first.config)) return normalized(logits);
  LogitEdits edits(*first.config, logits.shape()[1]);
  for (const Search* search : searches) {
    for (int64_t row = 0; row < search->rows; ++row) {
      edits.add_row(search->request.prompt, search->strategy->generated(row));
    }
  }
  const bool is_beam = first.decoding.beam > 1;
  const th::Tensor scores = is_beam ? normalized(logits) : logits.call("contiguous").call("clone");
  edits.apply(scores);
  return is_beam && !first.config->renormalize_logits ? scores : normalized(scores);
}

void extend(Search& search, std::span<const Candidate> answer) {
  if (std::ranges::any_of(answer, [](Candidate each) { return std::isnan(each.log_prob); })) {
    fail("the model's logits are not finite");
  }
  search.next = search.strategy->extend(answer);
  ++search.steps;
}

// A core takes one search at a time, whose rows then stay in its cache.
void extend_on_cpu(Searches searches, const th::Tensor& logits) {
  constexpr int64_t kLogitsWorthAThread = 16384;
  std::vector<int64_t> first_rows{0};
  for (const Search* search : searches) first_rows.push_back(first_rows.back() + search->rows);
  const int64_t grain = kLogitsWorthAThread / logits.shape()[1] + 1;
  parallel_for(std::ssize(searches), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Search& search = *searches[i];
      const th::Tensor log_probs = log_probs_for(
          searches.subspan(i, 1), logits.call("narrow", 0, first_rows[i], search.rows));
      extend(search, choose_on_cpu(log_probs, search.strategy->query(), search.request.decoding));
    }
  });
}

// The searches have the same settings, and their rows start at `first_row`. Returns how many rows
// they have.
int64_t extend_on_device(Searches searches, const th::Tensor& logits, int64_t first_row) {
  TokenQuery all;
  std::vector<int64_t> answer_sizes;
  int64_t rows = 0;
  for (const Search* search : searches) {
    const TokenQuery own = search->strategy->query();
    all.likeliest = std::min(own.likeliest, logits.shape()[1]);
    for (const auto& [row, unit] : own.draws) all.draws.push_back({rows + row, unit});
    answer_sizes.push_back(all.likeliest * search->rows + std::ssize(own.draws));
    rows += search->rows;
  }
  const std::vector<Candidate> answer =
      choose_on_device(log_probs_for(searches, logits.call("narrow", 0, first_row, rows)), all,
                       searches.front()->request.decoding);
  std::span<const Candidate> rest = answer;
  for (size_t i = 0; i < searches.size(); ++i) {
    extend(*searches[i], rest.first(answer_sizes[i]));
    rest = rest.subspan(answer_sizes[i]);
  }
  return rows;
}

}  // namespace

Search::Search(GenerationRequest given, const th_model_info& model)
    : request(checked(std::move(given))),
      limit(std::min(request.prompt.max_tokens > 0 ? request.prompt.max_tokens : INT32_MAX,
                     room_after(request.prompt, model))),
      strategy(make_strategy(request, limit)) {}

int64_t Search::width() const {
  return std::max({request.decoding.beam, request.decoding.hypotheses, 1});
}

int64_t Search::cached_tokens(int64_t generated) const {
  // The last token is chosen but never read.
  return request.prompt.token_count() + width() * std::min<int64_t>(generated, limit - 1);
}

void extend_searches(Searches searches, const th::Tensor& logits) {
  if (!is_on_gpu()) {
    extend_on_cpu(searches, logits);
    return;
  }
  for (int64_t row = 0; !searches.empty();) {
    const auto differs = [&](const Search* other) {
      return settings_of(other) != settings_of(searches.front());
    };
    const size_t count = std::ranges::find_if(searches, differs) - searches.begin();
    row += extend_on_device(searches.first(count), logits, row);
    searches = searches.subspan(count);
  }
}

}  // namespace trainhost
