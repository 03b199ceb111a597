#include "host/task/frozen_model.hpp"

#include <ranges>

#include "host/model/parameter_rules.hpp"
#include "host/model/state_dict.hpp"
#include "host/model/warm_start.hpp"
#include "host/support/messages.hpp"

namespace trainhost {

namespace {

TrainConfig computing_in(Precision precision, TrainConfig train) {
  train.precision = precision;
  train.precision_rules = {};
  return train;
}

}  // namespace

FrozenModel::FrozenModel(const std::string& init, Precision precision, const Experiment& user)
    : source_(std::in_place, init, user),
      stored_experiment_(source_->experiment()),
      train_(computing_in(precision, user.config().train)),
      predictor_(*stored_experiment_, train_, Mesh::alone()) {
  const Pretrained& source = *source_;
  if (const Checkpoint* checkpoint = source.checkpoint()) {
    check_same_module(predictor_.model(), *checkpoint);
  }
  source.restore(predictor_.vocabulary());
  predictor_.set_lineage(source.lineage());
  predictor_.set_languages(source.languages());
  allocate(user);
  for (const Shard& shard : predictor_.parameters().shards()) {
    const th::Shape& shape = shard.spec.shape;
    const auto weight = source.weight(shard.name);
    // It may have further rows, which pad the vocabulary.
    if (!weight || weight->shape.size() != shape.size() || weight->shape < shape ||
        !std::ranges::equal(weight->shape | std::views::drop(1), shape | std::views::drop(1))) {
      refuse("{} has no '{}' of the shape {}", source.folder(), shard.name, shape);
    }
    shard.edit(weight->read);
  }
  bind();
}

FrozenModel::FrozenModel(const std::optional<std::string>& init, const Predictor& trained,
                         const Experiment& user)
    : train_(computing_in(user.config().train.precision, user.config().train)),
      predictor_(user, train_, Mesh::alone()) {
  predictor_.vocabulary().restore(trained.vocabulary());
  predictor_.set_lineage(trained.lineage());
  predictor_.set_languages(trained.languages());
  allocate(user, &trained);
  const uint64_t seed = user.config().run.seed;
  if (init) {
    const MutedMessages muted;  // The run's own warm start has said it all.
    WarmStart(predictor_, source_.emplace(*init, user), {}, {}).load(seed);
  } else {
    initialize_weights(predictor_, seed);
  }
  bind();
}

void FrozenModel::allocate(const Experiment& user, const Predictor* trained) {
  predictor_.override_generation({.cache_mb = user.config().generate.cache_mb});
  predictor_.declare(Predictor::Compact::kAll, [&] {
    set_parameter_dtypes(predictor_.parameters(), train_);
    if (trained != nullptr) copy_initializers(trained->parameters(), predictor_.parameters());
  });
  predictor_.parameters().allocate();
}

void FrozenModel::bind() {
  predictor_.bind();
  adapter_ = std::make_unique<PredictorAdapter>(predictor_);
}

}  // namespace trainhost
