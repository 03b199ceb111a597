#include "host/task/frozen_model.hpp"

#include <ranges>

#include "host/model/parameter_rules.hpp"
#include "host/support/error.hpp"

namespace trainhost {

namespace {

TrainConfig computing_in(Precision precision, TrainConfig train) {
  train.precision = precision;
  train.precision_rules = {};
  return train;
}

}  // namespace

FrozenModel::FrozenModel(const std::string& init, Precision precision, const Experiment& user)
    : source_(init, user),
      experiment_(source_.experiment()),
      train_(computing_in(precision, user.config().train)),
      predictor_(experiment_, train_, Mesh::alone()) {
  source_.restore(predictor_.vocabulary());
  predictor_.set_lineage(source_.lineage());
  predictor_.set_languages(source_.languages());
  predictor_.override_generation({.cache_mb = user.config().generate.cache_mb});
  predictor_.declare(Predictor::Compact::kAll,
                     [&] { set_parameter_dtypes(predictor_.parameters(), train_); });
  predictor_.parameters().allocate();
  for (const Shard& shard : predictor_.parameters().shards()) {
    const th::Shape& shape = shard.spec.shape;
    const auto weight = source_.weight(shard.name);
    // It may have further rows, which pad the vocabulary.
    if (!weight || weight->shape.size() != shape.size() || weight->shape < shape ||
        !std::ranges::equal(weight->shape | std::views::drop(1), shape | std::views::drop(1))) {
      refuse("{} has no '{}' of the shape {}", source_.folder(), shard.name, shape);
    }
    shard.edit(weight->read);
  }
  predictor_.bind();
  adapter_ = std::make_unique<PredictorAdapter>(predictor_);
}

}  // namespace trainhost
