#pragma once

#include "host/generate/predictor_adapter.hpp"

namespace trainhost {

// A read-only model, such as a teacher or a reference model. Each rank holds all of it.
class FrozenModel {
 public:
  // The model of a [frozen] table, as it was stored.
  FrozenModel(const std::string& init, Precision precision, const Experiment& user);
  // `trained` as it was before step 1: from its own initial weights, or as its warm start from
  // `init` made it, with the tokens and weights that were new.
  FrozenModel(const std::optional<std::string>& init, const Predictor& trained,
              const Experiment& user);

  const th_predictor* as_abi() const { return adapter_->as_abi(); }
  const Predictor& predictor() const { return predictor_; }
  const std::optional<Pretrained>& source() const { return source_; }

 private:
  void allocate(const Experiment& user, const Predictor* trained = nullptr);
  void bind();

  std::optional<Pretrained> source_;
  std::optional<Experiment> stored_experiment_;
  TrainConfig train_;
  Predictor predictor_;
  std::unique_ptr<PredictorAdapter> adapter_;
};

}  // namespace trainhost
