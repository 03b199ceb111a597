#pragma once

#include "host/support/json.hpp"

namespace trainhost {

// Gradients in fp16 underflow unless the loss is multiplied by something large. This keeps that as
// large as it can be without their overflowing.
class LossScale {
 public:
  // `saved` is from `save`, or null.
  LossScale(bool is_needed, const Json& saved) : is_needed_(is_needed) {
    if (!is_needed) return;
    value_ = saved.is_null() ? kFirst : saved.at("value").get<double>();
    clean_updates_ = saved.is_null() ? 0 : saved.at("clean_updates").get<int64_t>();
  }

  bool is_needed() const { return is_needed_; }
  double value() const { return value_; }

  void count_clean_update() {
    if (is_needed_ && ++clean_updates_ % kUpdatesToDouble == 0) value_ *= 2;
  }

  // After an overflow. Returns false if the scale cannot have been the cause.
  bool lower() {
    if (value_ <= 1) return false;
    value_ /= 2;
    clean_updates_ = 0;
    return true;
  }

  Json save() const {
    return is_needed_ ? Json{{"value", value_}, {"clean_updates", clean_updates_}} : Json();
  }

 private:
  static constexpr double kFirst = 65536;
  static constexpr int64_t kUpdatesToDouble = 1000;

  bool is_needed_;
  double value_ = 1;
  int64_t clean_updates_ = 0;
};

}  // namespace trainhost
