#include "host/health/inspector.hpp"

#include "host/support/hash.hpp"
#include "host/support/messages.hpp"
#include "host/support/phase.hpp"

namespace trainhost {
namespace {

template <class Element>
std::string hash_of_elements(std::span<Element> elements) {
  return hash_of({reinterpret_cast<const char*>(elements.data()), elements.size_bytes()});
}

Json hash_of_tensor(const th::Tensor& tensor) {
  return hash_of_elements(on_cpu(tensor).elements<float>());
}

// "decoder.layers.3" for all that is under it, else the name without its last part.
std::string layer_of(const std::string& name) {
  for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
    if (std::isdigit(static_cast<unsigned char>(name[dot + 1])) != 0)
      return name.substr(0, name.find('.', dot + 1));
  }
  return name.substr(0, name.rfind('.'));
}

std::string tasks_of(std::span<Share* const> shares) {
  std::set<std::string> titles;
  for (const Share* share : shares) titles.insert(share->task->plugin().title());
  return fmt::to_string(fmt::join(titles, " or the "));
}

}  // namespace

Inspector::Inspector(const Assembly& assembly)
    : assembly_(assembly),
      parameters_(assembly.predictor.parameters),
      checks_sanity_(assembly.experiment["health"]["sanity_checks"]),
      replay_every_(assembly.experiment["health"]["replay_every"]),
      norms_every_(assembly.experiment["health"]["layer_norms"] == true
                       ? assembly.experiment["train"].get<int64_t>("log_every")
                       : 0) {
  if (checks_sanity_)
    warn(
        "health.sanity_checks reads all weights and gradients in every step, which slows training "
        "down");
  if (replay_every_ > 0 && device_name() != "cpu" &&
      assembly.experiment["run"]["deterministic"] == false) {
    assembly.experiment["health"].refuse("replay_every", "needs run.deterministic = true on a GPU");
  }
}

void Inspector::begin_step(int64_t step) {
  step_ = step;
  norms_.clear();
}

Shards Inspector::gradients() const {
  Shards shards;
  for (const Parameter& each : parameters_.all()) {
    const Bucket& bucket = parameters_.buckets()[each.bucket];
    if (each.is_trainable)
      shards.push_back({each.declared.name, each.spread, each.piece,
                        bucket.piece_in(bucket.master_gradients(), each)});
  }
  return shards;
}

Inspector::Survey Inspector::survey(const Shards& shards,
                                    const std::function<Json(const th::Tensor&)>& measure) const {
  Json own = Json::array();
  for (const Shard& shard : shards) {
    if (!shard.values) continue;
    own.push_back({shard.name, fmt::format("{} {}", shard.piece.part, shard.piece.range.begin),
                   measure(shard.values)});
  }
  Survey found;
  for (int rank = 0; const Json& findings : assembly_.mesh.all.exchange(std::move(own))) {
    for (const Json& each : findings) found[each[0]][each[1]][rank] = each[2];
    ++rank;
  }
  return found;
}

std::map<std::string, double> Inspector::squares_by_parameter(const Shards& shards) const {
  std::map<std::string, double> squares;
  for (const auto& [name, pieces] :
       survey(shards, [](const th::Tensor& piece) { return sum_of_squares(piece).item(); })) {
    for (const auto& [piece, copies] : pieces) {
      const Json& sum = copies.begin()->second;
      squares[name] += sum.is_null() ? NAN : sum.get<double>();
    }
  }
  return squares;
}

Json Inspector::fingerprint() const {
  Json hashes = Json::array();
  for (const Shard& shard : gradients()) {
    if (shard.values) hashes.push_back(Json::array({shard.name, hash_of_tensor(shard.values)}));
  }
  return hashes;
}

void Inspector::check_replay(const Json& first, std::span<Share* const> shares) const {
  const Phase phase(Phase::kChecks);
  const Json second = fingerprint();
  // Backward starts from the last parameters, so that is where a difference began.
  const auto [differing, other] = std::mismatch(first.rbegin(), first.rend(), second.rbegin());
  if (differing == first.rend()) return;
  fail(
      "the replay of step {} gave other bits in the gradient of '{}'. Either the {} or the {} does "
      "not repeat itself, or this machine computes wrongly.",
      step_, (*differing)[0].get<std::string>(), assembly_.predictor.model.plugin().title(),
      tasks_of(shares));
}

void Inspector::check_examples(std::span<Share* const> shares) const {
  const Mesh& mesh = assembly_.mesh;
  if (!checks_sanity_ || !mesh.shares_examples()) return;
  const Phase phase(Phase::kChecks);
  std::string own;
  for (const Share* share : shares) {
    for (const Example& example : share->answers.examples) {
      for (const th::Sequence& sequence : example.sequences) {
        own += hash_of_elements(std::span(sequence.tokens));
        own += hash_of_elements(std::span(sequence.labels));
        own = hash_of(own);
      }
    }
  }
  for (int rank = 0; const Json& other : mesh.all.exchange({mesh.data.rank(), own})) {
    if (other[0] == mesh.data.rank() && other[1] != own) {
      fail("sanity check: in step {}, the {} made other examples than on rank {}", step_,
           tasks_of(shares), rank);
    }
    ++rank;
  }
}

void Inspector::look_at_gradients(const std::vector<bool>& touched, double scale) {
  const bool wants_norms = norms_every_ > 0 && step_ % norms_every_ == 0;
  if (!wants_norms && !checks_sanity_) return;
  const Phase phase(Phase::kChecks);
  const std::map<std::string, double> squares = squares_by_parameter(gradients());
  if (wants_norms) {
    std::map<std::string, double> sums;
    for (const auto& [name, sum] : squares)
      sums["grad_norm/" + layer_of(name)] += sum / scale / scale;
    for (const auto& [name, sum] : squares_by_parameter(parameters_.shards()))
      sums["weight_norm/" + layer_of(name)] += sum;
    // With one update for each task, the log gets the largest.
    for (const auto& [name, sum] : sums) norms_[name] = std::max(std::sqrt(sum), norms_[name]);
  }
  if (!checks_sanity_) return;
  std::vector<std::string> untouched;
  for (size_t i = touched.size(); i-- > 0;) {
    const Parameter& parameter = parameters_.all()[i];
    const std::string& name = parameter.declared.name;
    if (!parameter.is_trainable) continue;
    if (!touched[i]) untouched.push_back(name);
    if (scale == 1 && !std::isfinite(squares.at(name))) {
      fail("sanity check: in step {}, the gradient of '{}' is not finite", step_, name);
    }
  }
  // A task may well leave some alone, as mlm does a decoder.
  if (!untouched.empty() && !std::exchange(has_named_untouched_, true)) {
    warn("sanity check: in step {}, an update had no gradient for {}", step_,
         fmt::join(untouched, ", "));
  }
}

// Tied weights have one name, whichever stages hold them.
void Inspector::check_weights(const Instance& optimizer) const {
  if (!checks_sanity_ || assembly_.mesh.all.size() == 1) return;
  const Phase phase(Phase::kChecks);
  for (const auto& [name, pieces] : survey(parameters_.shards(), hash_of_tensor)) {
    for (const auto& [piece, copies] : pieces) {
      for (const auto& [rank, hash] : copies) {
        if (hash == copies.begin()->second) continue;
        fail(
            "sanity check: after the {} has made step {}, '{}' differs between the ranks {} and {}",
            optimizer.title(), step_, name, copies.begin()->first, rank);
      }
    }
  }
}

}  // namespace trainhost
