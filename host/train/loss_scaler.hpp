#pragma once

#include "host/checkpoint/checkpointer.hpp"
#include "host/train/gradients.hpp"

namespace trainhost {

enum class UpdateVerdict {
  kApply,
  // The update is skipped, and the loss scale has been lowered.
  kOverflow,
  // The update is skipped, and the loss scale was not the cause.
  kNonFinite,
};

// Dynamic loss scaling. Gradients in fp16 underflow unless the loss is multiplied by a large scale,
// so the scale is kept as large as it can be without an overflow. Without fp16 it stays at 1.
class LossScaler : public Stateful {
 public:
  explicit LossScaler(const Parameters& parameters)
      : is_needed_(std::ranges::count(parameters.all(), TH_F16, &Parameter::dtype) > 0),
        value_(is_needed_ ? kInitialScale : 1) {}

  double value() const { return value_; }
  std::optional<double> value_if_needed() const {
    return is_needed_ ? std::optional(value_) : std::nullopt;
  }

  // Says whether to apply an update, and adjusts the scale for the next one.
  UpdateVerdict judge(const UpdateSums& sums) {
    if (!sums.are_losses_finite()) return UpdateVerdict::kNonFinite;
    if (std::isfinite(sums.gradient_norm)) {
      if (is_needed_ && ++clean_updates_ % kGrowthInterval == 0) value_ *= 2;
      return UpdateVerdict::kApply;
    }
    if (value_ <= 1) return UpdateVerdict::kNonFinite;
    value_ /= 2;
    clean_updates_ = 0;
    return UpdateVerdict::kOverflow;
  }

  Json save(CheckpointDraft& /*draft*/) const override {
    return is_needed_ ? Json{{"value", value_}, {"clean_updates", clean_updates_}} : Json();
  }

  void load(const Json& entry, const Checkpoint& /*checkpoint*/) override {
    if (!is_needed_ || entry.is_null()) return;
    value_ = entry.at("value");
    clean_updates_ = entry.at("clean_updates");
  }

 private:
  static constexpr double kInitialScale = 65536;
  static constexpr int64_t kGrowthInterval = 1000;

  bool is_needed_;
  double value_;
  int64_t clean_updates_ = 0;
};

}  // namespace trainhost
