#include "host/train/health_checks.hpp"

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

std::string tasks_of(std::span<const TaskBatch> batches) {
  std::set<std::string> titles;
  for (const TaskBatch& batch : batches) titles.insert(batch.task->plugin().title());
  return fmt::to_string(fmt::join(titles, " or the "));
}

}  // namespace

HealthChecks::HealthChecks(const Config& config, const Predictor& predictor)
    : predictor_(predictor),
      parameters_(predictor.parameters()),
      checks_sanity_(config.health.sanity_checks),
      replay_every_(config.health.replay_every),
      norms_every_(config.health.layer_norms ? config.train.log_every : 0) {
  if (checks_sanity_) {
    warn(
        "health.sanity_checks reads all weights and gradients in every step, which slows training "
        "down");
  }
  if (replay_every_ > 0 && is_on_gpu() && !config.run.deterministic) {
    config.health.refuse("replay_every", "needs run.deterministic = true on a GPU");
  }
}

void HealthChecks::begin_step(int64_t step) {
  step_ = step;
  norms_.clear();
}

Shards HealthChecks::gradients() const {
  Shards shards;
  for (const Parameter& each : parameters_.all()) {
    const Bucket& bucket = parameters_.buckets()[each.bucket];
    if (each.is_trainable)
      shards.push_back({each.declared.name, each.placement, each.shard_spec,
                        bucket.shard_in(bucket.master_gradients(), each)});
  }
  return shards;
}

HealthChecks::Measurements HealthChecks::all_gather(
    const Shards& shards, const std::function<Json(const th::Tensor&)>& measure) const {
  Json own = Json::array();
  for (const Shard& shard : shards) {
    if (!shard.values) continue;
    own.push_back({shard.name, fmt::format("{} {}", shard.spec.part, shard.spec.range.begin),
                   measure(shard.values.call("to.dtype", th::Dtype{TH_F32}))});
  }
  Measurements found;
  for (int rank = 0; const Json& findings : predictor_.mesh().all.all_gather(std::move(own))) {
    for (const Json& each : findings) found[each[0]][each[1]][rank] = each[2];
    ++rank;
  }
  return found;
}

std::map<std::string, double> HealthChecks::squares_by_parameter(const Shards& shards) const {
  std::map<std::string, double> squares;
  for (const auto& [name, by_shard] :
       all_gather(shards, [](const th::Tensor& values) { return sum_of_squares(values).item(); })) {
    for (const auto& [shard, copies] : by_shard) {
      const Json& sum = copies.begin()->second;
      squares[name] += sum.is_null() ? NAN : sum.get<double>();
    }
  }
  return squares;
}

Json HealthChecks::gradient_hashes() const {
  Json hashes = Json::array();
  for (const Shard& shard : gradients()) {
    if (shard.values) hashes.push_back(Json::array({shard.name, hash_of_tensor(shard.values)}));
  }
  return hashes;
}

void HealthChecks::check_replay(const Json& first, std::span<const TaskBatch> batches) const {
  const Phase phase(Phase::kChecks);
  const Json second = gradient_hashes();
  // Backward starts from the last parameters, so that is where a difference began.
  const auto [differing, other] = std::mismatch(first.rbegin(), first.rend(), second.rbegin());
  if (differing == first.rend()) return;
  fail(
      "the replay of step {} gave other bits in the gradient of '{}'. Either the {} or the {} does "
      "not repeat itself, or this machine computes wrongly.",
      step_, (*differing)[0].get<std::string>(), predictor_.model().plugin().title(),
      tasks_of(batches));
}

void HealthChecks::check_examples(std::span<const TaskBatch> batches) const {
  const Mesh& mesh = predictor_.mesh();
  if (!checks_sanity_ || !mesh.shares_examples()) return;
  const Phase phase(Phase::kChecks);
  std::string own;
  for (const TaskBatch& batch : batches) {
    for (const Example& example : batch.output.examples) {
      for (const th::Sequence& sequence : example.sequences) {
        own += hash_of_elements(std::span(sequence.tokens));
        own += hash_of_elements(std::span(sequence.labels));
        own = hash_of(own);
      }
    }
  }
  for (int rank = 0; const Json& other : mesh.all.all_gather({mesh.data.rank(), own})) {
    if (other[0] == mesh.data.rank() && other[1] != own) {
      fail("sanity check: in step {}, the {} made other examples than on rank {}", step_,
           tasks_of(batches), rank);
    }
    ++rank;
  }
}

void HealthChecks::before_gradients(std::span<const TaskBatch> batches,
                                    const std::function<void()>& compute,
                                    const Gradients& accumulated) {
  check_examples(batches);
  if (replay_every_ == 0 || step_ % replay_every_ != 0) return;
  const Phase phase(Phase::kChecks);
  compute();
  first_hashes_ = gradient_hashes();
  accumulated.zero();
}

void HealthChecks::after_gradients(std::span<const TaskBatch> batches,
                                   const std::vector<bool>& touched, double scale) {
  if (!first_hashes_.is_null()) check_replay(std::exchange(first_hashes_, {}), batches);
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
  // This is only a warning, since a task may not use some parameters, as mlm does not use a
  // decoder.
  if (!untouched.empty() && !std::exchange(has_named_untouched_, true)) {
    warn("sanity check: in step {}, an update had no gradient for {}", step_,
         fmt::join(untouched, ", "));
  }
}

// Tied weights have one name, whichever stages hold them.
void HealthChecks::check_weights(const Instance& optimizer) const {
  if (!checks_sanity_ || predictor_.mesh().all.size() == 1) return;
  const Phase phase(Phase::kChecks);
  for (const auto& [name, by_shard] : all_gather(parameters_.shards(), hash_of_tensor)) {
    for (const auto& [shard, copies] : by_shard) {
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
