#include "host/health/speed.hpp"

#include "host/support/machine.hpp"

namespace trainhost {
namespace {

struct Gpu {
  const char* name;
  // TFLOP/s; 0 if we have no figure.
  double half, single;
  bool has_tf32;
};

// The first whose name fits.
constexpr std::array kGpus{
    Gpu{"B200", 2250, 0, true},        Gpu{"H200", 989, 0, true},
    Gpu{"H100 PCIe", 756.5, 51, true}, Gpu{"H100 80GB", 989.5, 67, true},
    Gpu{"A100", 312, 19.5, true},      Gpu{"A10G", 125, 31.2, false},
    Gpu{"V100-SXM", 125, 15.7, false}, Gpu{"V100-PCIE", 112, 14, false},
    Gpu{"Tesla T4", 65, 8.1, false},
};

}  // namespace

std::optional<double> peak_flops_of_gpu(std::string_view name, bool is_16_bits, bool allows_tf32) {
  for (const Gpu& gpu : kGpus) {
    if (name.find(gpu.name) == std::string_view::npos) continue;
    const double single = allows_tf32 && gpu.has_tf32 ? gpu.half / 2 : gpu.single;
    const double rate = is_16_bits ? gpu.half : single;
    return rate > 0 ? std::optional(rate * 1e12) : std::nullopt;
  }
  return std::nullopt;
}

Speedometer::Speedometer(const Experiment& experiment, int ranks) {
  const Section& train = experiment["train"];
  if (device_name() != "cpu") {
    peak_flops_ = peak_flops_of_gpu(device_name(), train["precision"] != "fp32", train["tf32"]);
  } else if (const std::optional<double> of_core = peak_flops_of_core()) {
    peak_flops_ = *of_core * thread_count();
  }
  if (peak_flops_) *peak_flops_ *= ranks;
}

void Speedometer::add_step(int64_t tokens, int64_t examples, double flops, double seconds) {
  ++window_.steps;
  window_.tokens += static_cast<double>(tokens);
  window_.examples += static_cast<double>(examples);
  window_.flops += flops;
  window_.seconds += seconds;
}

Numbers Speedometer::take() {
  const auto [steps, tokens, examples, flops, seconds] = std::exchange(window_, {});
  if (steps == 0) return {};
  Numbers numbers{{"speed/tokens_per_sec", tokens / seconds},
                  {"speed/examples_per_sec", examples / seconds},
                  {"speed/step_seconds", seconds / steps}};
  if (flops > 0) numbers.emplace_back("speed/flops_per_sec", flops / seconds);
  if (flops > 0 && peak_flops_) numbers.emplace_back("speed/mfu", flops / seconds / *peak_flops_);
  return numbers;
}

}  // namespace trainhost
