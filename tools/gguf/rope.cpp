#include "tools/gguf/rope.hpp"

#include <cmath>
#include <numbers>

#include "host/support/messages.hpp"

namespace gguf {
namespace {

using huggingface::member;
using huggingface::setting;

constexpr const char* kOriginalContext = "original_max_position_embeddings";

[[noreturn]] void refuse_scaling(const Json& rope, const char* key) {
  trainhost::refuse("llama.cpp cannot follow this model's rotary scaling, with {} = {}", key,
                    member(rope, key).dump());
}

// What each frequency is divided by: 1 for short waves, `factor` for long ones, and a blend
// between.
std::vector<float> llama3_divisors(const Json& rope, int64_t channels) {
  const double factor = rope.at("factor");
  const double low = rope.at("low_freq_factor");
  const double high = rope.at("high_freq_factor");
  std::vector<float> divisors;
  for (int64_t channel = 0; channel < channels; channel += 2) {
    const double wavelength =
        2 * std::numbers::pi *
        std::pow(rope.at("rope_theta").get<double>(),
                 static_cast<double>(channel) / static_cast<double>(channels));
    const double turns = rope.at(kOriginalContext).get<double>() / wavelength;
    const double unscaled = turns > high ? 1 : std::max((turns - low) / (high - low), 0.0);
    divisors.push_back(static_cast<float>(1 / (unscaled + (1 - unscaled) / factor)));
  }
  return divisors;
}

void add_yarn(const Source& source, const Json& rope) {
  const Json fixed{{"beta_fast", 32},
                   {"beta_slow", 1},
                   {"truncate", true},
                   {"mscale", nullptr},
                   {"mscale_all_dim", nullptr}};
  for (const auto& [key, value] : fixed.items()) {
    if (setting(rope, key.c_str(), value) != value) refuse_scaling(rope, key.c_str());
  }
  const double factor = rope.at("factor");
  source.set_text("rope.scaling.type", "yarn");
  source.set_number("rope.scaling.factor", factor);
  source.set_count("rope.scaling.original_context_length",
                   setting(rope, kOriginalContext, source["max_position_embeddings"]));
  // llama.cpp multiplies this by YaRN's usual factor.
  const double usual = 1 + 0.1 * std::log(factor);
  source.set_number("rope.scaling.attn_factor", setting(rope, "attention_factor", usual) / usual);
}

void add_longrope(const Source& source, const Json& rope) {
  const double original = setting(rope, kOriginalContext, source[kOriginalContext]);
  const double factor =
      setting(rope, "factor", source["max_position_embeddings"].get<double>() / original);
  const double usual = std::sqrt(1 + std::log(std::max(factor, 1.0)) / std::log(original));
  source.set_count("rope.scaling.original_context_length", static_cast<uint32_t>(original));
  source.set_number("rope.scaling.attn_factor", setting(rope, "attention_factor", usual));
  source.add_vector("rope_factors_long", rope.at("long_factor"));
  source.add_vector("rope_factors_short", rope.at("short_factor"));
  trainhost::note(
      "llama.cpp scales all positions as a long text's unless its context is at most {}", original);
}

}  // namespace

void add_rope(const Source& source, const Json& rope, int64_t channels) {
  source.set_count("rope.dimension_count", channels);
  source.set_number("rope.freq_base", rope.at("rope_theta"));
  const auto type = setting<std::string>(rope, "rope_type", "default");
  const Json& family = source["model_type"];
  if (type == "linear") {
    source.set_text("rope.scaling.type", "linear");
    source.set_number("rope.scaling.factor", rope.at("factor"));
  } else if (type == "yarn") {
    add_yarn(source, rope);
  } else if (type == "llama3" && (family == "llama" || family == "mistral")) {
    source.add_vector("rope_freqs", llama3_divisors(rope, channels));
  } else if (type == "longrope" && family == "phi3") {
    add_longrope(source, rope);
  } else if (type != "default" && type != "dynamic") {  // That one begins beyond the context.
    refuse_scaling(rope, "rope_type");
  }
}

}  // namespace gguf
