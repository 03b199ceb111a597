#pragma once

#include "host/generate/predictor_adapter.hpp"

namespace trainhost {

// The read-only model of a [frozen] table, such as a teacher or a reference model.
class FrozenModel {
 public:
  FrozenModel(const std::string& init, Precision precision, const Experiment& user);

  const th_predictor* as_abi() const { return adapter_->as_abi(); }
  const Pretrained& source() const { return source_; }

 private:
  Pretrained source_;
  Experiment experiment_;
  TrainConfig train_;
  Predictor predictor_;
  std::unique_ptr<PredictorAdapter> adapter_;
};

}  // namespace trainhost
