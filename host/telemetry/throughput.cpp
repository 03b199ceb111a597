#include "host/telemetry/throughput.hpp"

#include "host/support/machine.hpp"
#include "host/tensor/runtime.hpp"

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

ThroughputMeter::ThroughputMeter(const TrainConfig& train, int ranks) {
  if (is_on_gpu()) {
    peak_flops_ = peak_flops_of_gpu(device_name(), train.precision != Precision::kFp32, train.tf32);
  } else if (const std::optional<double> of_core = peak_flops_of_core()) {
    peak_flops_ = *of_core * thread_count();
  }
  if (peak_flops_) *peak_flops_ *= ranks;
}

void ThroughputMeter::add_step(int64_t tokens, int64_t examples, double flops, double seconds) {
  ++window_.steps;
  window_.tokens += static_cast<double>(tokens);
  window_.examples += static_cast<double>(examples);
  window_.flops += flops;
  window_.seconds += seconds;
}

void ThroughputMeter::add_rollouts(double generating_seconds, double testing_seconds) {
  window_.generating += generating_seconds;
  window_.testing += testing_seconds;
}

Metrics ThroughputMeter::take() {
  const auto [steps, tokens, examples, flops, seconds, generating, testing] =
      std::exchange(window_, {});
  if (steps == 0) return {};
  Metrics metrics{{"speed/tokens_per_sec", tokens / seconds},
                  {"speed/examples_per_sec", examples / seconds},
                  {"speed/step_seconds", seconds / steps}};
  if (generating + testing > 0) {
    metrics.insert(metrics.end(),
                   {{"speed/generating_seconds", generating / steps},
                    {"speed/testing_seconds", testing / steps},
                    {"speed/updating_seconds", (seconds - generating - testing) / steps}});
  }
  if (flops > 0) metrics.emplace_back("speed/flops_per_sec", flops / seconds);
  if (flops > 0 && peak_flops_) metrics.emplace_back("speed/mfu", flops / seconds / *peak_flops_);
  return metrics;
}

}  // namespace trainhost
