#include "models/layers/ring.hpp"

#include <ATen/ops/cat.h>

#include "models/operations/tensors.hpp"
#include "models/operations/tiled.hpp"

namespace models {
namespace {

// One rank's keys, and which of this rank's queries see them.
struct Visit {
  int64_t keys = 0;
  std::vector<Tile> tiles;
};

std::span<const int32_t> holders_of(const th_batch& batch) {
  return {batch.holders, static_cast<size_t>(token_count(*batch.causal))};
}

// In the order of their arrival: this rank's own, then those of the rank before it, and so on.
std::vector<Visit> plan_visits(const th_batch& batch, const Ranks& ranks) {
  std::vector<Visit> visits(ranks.count());
  for (size_t i = 0; i < batch.causal->sequence_count; ++i) {
    const auto [first, length] = sequence_of(*batch.causal, i);
    const std::span<const int32_t> holders = holders_of(batch).subspan(first, length);
    const int64_t queries_end = visits[0].keys + std::ranges::count(holders, ranks.own());
    for (auto chunk = holders.begin(); chunk != holders.end();) {
      const int32_t holder = *chunk;
      const auto end = std::find_if(chunk, holders.end(), [&](int32_t at) { return at != holder; });
      Visit& visit = visits.at((ranks.own() - holder + ranks.count()) % ranks.count());
      const TokenRange keys{visit.keys, end - chunk};
      const int64_t key_index = chunk - holders.begin();
      visit.keys += keys.count;
      if (holder == ranks.own()) visit.tiles.push_back({keys, keys, true, key_index, length});
      const TokenRange later{visits[0].keys, queries_end - visits[0].keys};
      if (later.count > 0) visit.tiles.push_back({later, keys, false, key_index, length});
      chunk = end;
    }
  }
  return visits;
}

void circulate(const Ranks& ranks, const std::vector<Visit>& visits, at::Tensor keys_values,
               TiledAttention& attention) {
  for (size_t step = 0; step < visits.size(); ++step) {
    const bool has_next = step + 1 < visits.size();
    if (has_next) ranks.pass_on(keys_values, visits[step + 1].keys);
    attention.add(keys_values, visits[step].tiles);
    if (has_next) keys_values = ranks.receive();
  }
}

// The gradient of a rank's keys and values follows them one step behind, growing, and so comes home
// one step after their last visit.
at::Tensor circulate_backward(const Ranks& ranks, const std::vector<Visit>& visits,
                              at::Tensor keys_values, const at::Tensor& incoming,
                              TiledAttention& attention) {
  at::Tensor gradient;
  for (size_t step = 0; step < visits.size(); ++step) {
    const bool has_next = step + 1 < visits.size();
    const int64_t next_keys = visits[has_next ? step + 1 : 0].keys;
    if (has_next) ranks.pass_on(keys_values, next_keys);
    const at::Tensor term = attention.add_backward(keys_values, visits[step].tiles, incoming);
    gradient = step == 0 ? term : term.add_(ranks.receive());
    if (has_next) keys_values = ranks.receive();
    ranks.pass_on(gradient, next_keys);
  }
  return ranks.receive();
}

}  // namespace

RingPass::RingPass(const Architecture& form, const Backend& backend, const th_batch& batch,
                   Ranks ranks)
    : PackedPass(form, backend, batch, *batch.causal,
                 std::ranges::count(holders_of(batch), ranks.own())),
      ranks_(ranks) {
  for (int64_t token = 0; token < token_count(*batch.causal); ++token) {
    if (batch.holders[token] == ranks.own()) own_.push_back(token);
  }
}

Columns RingPass::columns() const {
  Columns columns = PackedPass::columns();
  const at::Tensor own = upload(own_, columns.tokens.device());
  for (at::Tensor* column :
       {&columns.tokens, &columns.positions, &columns.languages, &columns.spans}) {
    if (column->defined()) *column = column->index_select(0, own);
  }
  return columns;
}

at::Tensor RingPass::attend(const Attention& sublayer, const at::Tensor& projected,
                            const at::Tensor& /*source*/) {
  const Heads& heads = form().own_heads;
  const at::Tensor keys_values = projected.detach().slice(1, heads.width());
  const std::vector<Visit> visits = plan_visits(batch(), ranks_);
  const auto attention =
      std::make_shared<TiledAttention>(projected.narrow(1, 0, heads.width()), heads,
                                       dropout(form().attention_dropout, sublayer.site));
  circulate(ranks_, visits, keys_values.contiguous(), *attention);
  return with_backward(
      attention->finish(), {projected}, [=, ranks = ranks_](const at::Tensor& incoming) {
        const at::Tensor own =
            circulate_backward(ranks, visits, keys_values.contiguous(), incoming, *attention);
        return Gradients{at::cat({attention->query_gradient(), own}, 1)};
      });
}

Dropout RingPass::dropout(double rate, uint64_t site) const {
  const Dropout all = PackedPass::dropout(rate, site);
  if (!all) return {};
  Dropout own{.rate = rate, .seeds = {}};
  for (const int64_t token : own_) own.seeds.push_back(all.seeds[token]);
  return own;
}

}  // namespace models
