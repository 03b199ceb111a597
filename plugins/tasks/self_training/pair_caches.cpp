#include "tasks/self_training/pair_caches.hpp"

#include <nlohmann/json.hpp>
#include <ranges>
#include <trainhost/limits.hpp>

#include "common/rows/reader.hpp"

namespace tasks {
namespace {

using Json = nlohmann::json;

Sides sides_of(const Pair& pair) { return {pair.begin()->first, pair.rbegin()->first}; }

uint64_t fingerprint(const Pair& pair) {
  uint64_t key = 0;
  for (const auto& [side, text] : pair) key = th::subkey(th::subkey(key, side), text);
  return key;
}

}  // namespace

size_t PairCaches::read(const std::string& path) {
  const auto reader = rows::open(path, rows::Format::kJson, {});
  size_t unused = 0;
  while (const std::optional<rows::Json> object = reader->next()) {
    bool is_used = false;
    for (const Sides& sides : caches_ | std::views::keys) {
      Pair pair;
      for (const std::string& side : sides) {
        const auto field = object->find(side);
        if (field == object->end() || field->is_null()) continue;
        if (!field->is_string()) reader->fail("its field '" + side + "' is not text");
        pair[side] = *field;
      }
      if (pair.size() < sides.size()) continue;
      add(std::move(pair));
      is_used = true;
    }
    unused += is_used ? 0 : 1;
  }
  return unused;
}

bool PairCaches::empty() const {
  return std::ranges::all_of(caches_, [](const auto& each) { return each.second.pairs.empty(); });
}

bool PairCaches::contains(const Pair& pair) const {
  return caches_.at(sides_of(pair)).fingerprints.contains(fingerprint(pair));
}

PairCaches::Sample PairCaches::sample(const Sides& sides, th::Random& random) const {
  const std::deque<Pair>& pairs = caches_.at(sides).pairs;
  const size_t index = random.below(pairs.size());
  return {pairs[index], Json::array({sides, index}).dump()};
}

std::string PairCaches::line(const Pair& pair, std::string_view id, int64_t step) {
  nlohmann::ordered_json object{{"id", id}, {"step", step}};
  object.update(pair);
  return object.dump();
}

void PairCaches::commit(std::span<const std::string_view> changes) {
  // A removal holds an index from the start of the step, so removals go first, highest index first.
  std::set<std::pair<Sides, size_t>, std::greater<>> removals;
  std::vector<Pair> additions;
  for (const std::string_view text : changes) {
    Json change = Json::parse(text);
    if (change.is_array()) {
      removals.emplace(change[0], change[1]);
    } else {
      change.erase("id");
      change.erase("step");
      additions.push_back(change);
    }
  }
  for (const auto& [sides, index] : removals) {
    Cache& cache = caches_.at(sides);
    cache.fingerprints.erase(fingerprint(cache.pairs.at(index)));
    cache.pairs.erase(cache.pairs.begin() + static_cast<ptrdiff_t>(index));
  }
  for (Pair& pair : additions) add(std::move(pair));
}

void PairCaches::add(Pair pair) {
  Cache& cache = caches_[sides_of(pair)];
  if (!cache.fingerprints.insert(fingerprint(pair)).second) return;
  cache.pairs.push_back(std::move(pair));
  if (cache.pairs.size() > capacity_) {
    cache.fingerprints.erase(fingerprint(cache.pairs.front()));
    cache.pairs.pop_front();
  }
}

std::string PairCaches::save() const {
  std::string state;
  for (const Cache& cache : caches_ | std::views::values) {
    for (const Pair& pair : cache.pairs) state.append(Json(pair).dump()).push_back('\n');
  }
  return state;
}

void PairCaches::load(std::string_view state) {
  for (Cache& cache : caches_ | std::views::values) cache = {};
  for (const auto line : std::views::split(state, '\n')) {
    if (!line.empty()) add(th::parse_json<Json>({line.begin(), line.end()}));
  }
}

}  // namespace tasks
