#pragma once

#include <trainhost/predictor.h>

#include "host/checkpoint/checkpoint.hpp"

namespace trainhost {

// What a model keeps from its first training, through every resume and warm start.
struct Lineage {
  // As in th_predictor.
  int32_t layout_version = TH_LAYOUT_VERSION;
  // Whether it began as a Hugging Face model, whose generation config then applies.
  bool is_published = false;

  static Lineage of(const Checkpoint& checkpoint) {
    const Json& stored = checkpoint.find("lineage");
    if (stored.is_null()) return {.layout_version = 0};
    return {stored.at("layout_version"), stored.at("is_published")};
  }

  Json save() const { return {{"layout_version", layout_version}, {"is_published", is_published}}; }
};

}  // namespace trainhost
