// A decoder-only transformer.
#include "models/architecture.hpp"

namespace {

const char* presets() {
  const std::string neox = R"(
positions = "rotary"
rotary_share = 0.25
parallel_residual = true
tied = false
init_scheme = "neox"
)";
  const std::string llama = R"(
positions = "rotary"
norm = "rms"
activation = "swiglu"
bias = false
tied = false
init_scheme = "neox"
)";
  static const std::string text = "[neox]" + neox + "[llama]" + llama + R"(
[gpt2]
layers = 12
heads = 12
width = 768
context = 1024

[pythia-14m]
layers = 6
heads = 4
width = 128
context = 512)" + neox + R"(
[pythia-70m]
layers = 6
heads = 8
width = 512
context = 2048)" + neox + R"(
[tiny_LLaMA_1b]
layers = 22
heads = 32
kv_heads = 4
width = 2048
ffn = 5632
context = 2048)" + llama;
  return text.c_str();
}

constexpr models::Sides kSides = models::Sides::kDecoder;

}  // namespace

TH_EXPORT(models::model_plugin(
    kSides, {
                .name = "gpt",
                .summary = "A decoder-only transformer, in the forms of GPT-2, GPT-NeoX and Llama",
                .options = models::architecture_options(
                    kSides, "gpt2|pythia-14m|pythia-70m|tiny_LLaMA_1b|neox|llama"),
                .presets = presets(),
            }))
