// What LoRA's adapters are called, here and in transformers, and which ones `lora_targets` selects.
#pragma once

#include <trainhost/parameter.hpp>

#include "models/spec.hpp"

namespace models::lora {

// The projections that a linear layer of this name can fuse, in the order of its rows. All but the
// first have as many rows as the last.
std::vector<std::string> parts_of(const std::string& linear);

// An adapter's place in the model.
struct Site {
  // The linear layer's name, such as "decoder.layers.0.attention.qkv".
  std::string linear;
  // An index into `parts_of(linear)`. Without it, the adapter covers all of the layer's rows.
  std::optional<size_t> part{};

  // The adapter that a parameter is a factor of, if it is one.
  static std::optional<Site> of_factor(const std::string& parameter);

  // The name of its factor A or B.
  std::string a() const { return name() + ".lora_a"; }
  std::string b() const { return name() + ".lora_b"; }
  std::string name() const { return part ? linear + "." + parts_of(linear).at(*part) : linear; }
};

// peft's rule: a target is a module's name, or its last parts.
inline bool matches(const std::string& target, const std::string& module) {
  return module == target || module.ends_with("." + target);
}

bool is_targeted(const Site& site, const LoraSpec& spec);

// Refuses a target that selects none of the adapters among a model's parameters.
void check_targets(const std::vector<std::string>& parameters, const LoraSpec& spec);

}  // namespace models::lora
