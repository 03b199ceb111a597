#include "models/rotary.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <numbers>
#include <ranges>
#include <trainhost/error.hpp>

namespace models {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

// A scaling's table, and what it applies to.
struct Scaling {
  const nlohmann::json& table;
  double base;
  int32_t context;

  [[noreturn]] static void refuse(const std::string& fault) {
    throw th::OptionError("rotary_scaling", fault);
  }

  static double positive(const nlohmann::json& value, const char* key) {
    if (!value.is_number() || value <= 0) refuse(fmt::format("needs a positive {}", key));
    return value;
  }

  double operator[](const char* key) const {
    return positive(table.value(key, nlohmann::json()), key);
  }
  double get(const char* key, double fallback) const {
    return table.contains(key) ? (*this)[key] : fallback;
  }

  // A frequency of which this share is slowed down by `factor`.
  double slowed(double frequency, double share) const {
    return std::lerp(frequency, frequency / (*this)["factor"], std::clamp(share, 0.0, 1.0));
  }
};

void linear(const Scaling& scaling, RotarySpec& spec) {
  for (double& frequency : spec.frequencies) frequency /= scaling["factor"];
}

// It changes the frequencies only for sequences that are longer than the context.
void dynamic(const Scaling& /*scaling*/, RotarySpec& /*spec*/) {}

// The fewer turns a pair makes within the original context, the more it is slowed down.
void llama3(const Scaling& scaling, RotarySpec& spec) {
  const double low = scaling["low_freq_factor"];
  const double high = scaling["high_freq_factor"];
  if (high <= low) Scaling::refuse("needs a high_freq_factor above its low_freq_factor");
  for (double& frequency : spec.frequencies) {
    const double turns = scaling[kOriginalContext] * frequency / kFullTurn;
    frequency = scaling.slowed(frequency, (high - turns) / (high - low));
  }
}

// As llama3, but the share is linear in the pair's index.
void yarn(const Scaling& scaling, RotarySpec& spec) {
  const auto pairs = static_cast<double>(spec.frequencies.size());
  const auto pair_with = [&](double turns) {
    return pairs * std::log(scaling[kOriginalContext] / (turns * kFullTurn)) /
           std::log(scaling.base);
  };
  double first = pair_with(scaling.get("beta_fast", 32));
  double last = pair_with(scaling.get("beta_slow", 1));
  if (scaling.table.value("truncate", nlohmann::json()) != false) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  const double span = first == last ? 0.001 : last - first;
  for (double pair = 0; double& frequency : spec.frequencies) {
    frequency = scaling.slowed(frequency, (pair++ - first) / span);
  }
  const auto growth = [&](double weight) {
    return 1 + 0.1 * weight * std::log(std::max(scaling["factor"], 1.0));
  };
  const bool is_ratio =
      scaling.table.contains("mscale") && scaling.table.contains("mscale_all_dim");
  spec.magnitude = scaling.get(
      "attention_factor",
      is_ratio ? growth(scaling["mscale"]) / growth(scaling["mscale_all_dim"]) : growth(1));
}

// Beyond the original context, transformers turns to long_factor for all of a batch's tokens, so
// that a token's logits depend on later tokens and on other sequences.
void longrope(const Scaling& scaling, RotarySpec& spec) {
  const double original = scaling[kOriginalContext];
  if (scaling.context > original) {
    throw th::OptionError(
        "context", fmt::format("is above {}, beyond which longrope is not implemented", original));
  }
  for (const char* key : {"short_factor", "long_factor"}) {
    const nlohmann::json factors = scaling.table.value(key, nlohmann::json());
    if (!factors.is_array() || factors.size() != spec.frequencies.size()) {
      Scaling::refuse(fmt::format("needs a {} of {} numbers", key, spec.frequencies.size()));
    }
  }
  for (size_t pair = 0; pair < spec.frequencies.size(); ++pair) {
    spec.frequencies[pair] /=
        Scaling::positive(scaling.table["short_factor"][pair], "short_factor");
  }
  const double growth = std::log(std::max(scaling["factor"], 1.0)) / std::log(original);
  spec.magnitude = scaling.get("attention_factor", std::sqrt(1 + growth));
}

struct ScalingType {
  void (*apply)(const Scaling&, RotarySpec&);
  std::vector<std::string> keys;
};

const std::map<std::string, ScalingType>& scaling_types() {
  static const std::map<std::string, ScalingType> types{
      {"linear", {linear, {"factor"}}},
      {"dynamic", {dynamic, {"factor"}}},
      {"llama3", {llama3, {"factor", kOriginalContext, "low_freq_factor", "high_freq_factor"}}},
      {"yarn",
       {yarn,
        {"factor", kOriginalContext, "attention_factor", "beta_fast", "beta_slow", "mscale",
         "mscale_all_dim", "truncate"}}},
      {"longrope",
       {longrope,
        {"factor", kOriginalContext, "attention_factor", "short_factor", "long_factor"}}}};
  return types;
}

}  // namespace

const std::vector<std::string>* rotary_scaling_keys(const nlohmann::json& type) {
  const bool is_known = type.is_string() && scaling_types().contains(type);
  return is_known ? &scaling_types().at(type).keys : nullptr;
}

RotarySpec rotary_spec(int64_t pairs, double base, const nlohmann::json& scaling, int32_t context) {
  RotarySpec spec{.frequencies = geometric_frequencies(pairs, base, static_cast<double>(pairs))};
  if (scaling.empty()) return spec;
  const nlohmann::json type = scaling.value("rope_type", nlohmann::json());
  const std::vector<std::string>* keys = rotary_scaling_keys(type);
  if (keys == nullptr) {
    Scaling::refuse(fmt::format("needs a rope_type out of {}",
                                fmt::join(std::views::keys(scaling_types()), ", ")));
  }
  for (const auto& [key, value] : scaling.items()) {
    if (key == "rope_type" || std::ranges::count(*keys, key) > 0) continue;
    Scaling::refuse(
        fmt::format("has {}, but {} takes {}", key, type.dump(), fmt::join(*keys, ", ")));
  }
  scaling_types().at(type).apply({scaling, base, context}, spec);
  return spec;
}

}  // namespace models
