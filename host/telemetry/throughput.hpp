#pragma once

#include "host/config/config.hpp"
#include "host/support/metrics.hpp"

namespace trainhost {

// The rates over a window of steps.
class ThroughputMeter {
 public:
  // The first rank's device stands for all.
  ThroughputMeter(const TrainConfig& train, int ranks);

  void add_step(int64_t tokens, int64_t examples, double flops, double seconds);
  // The parts of that step in which tasks generated samples, and had them tested or rewarded.
  void add_rollouts(double generating_seconds, double testing_seconds);
  // The rates of the steps since the last call, if there were any.
  Metrics take();

 private:
  struct Window {
    double steps = 0, tokens = 0, examples = 0, flops = 0, seconds = 0, generating = 0, testing = 0;
  };

  std::optional<double> peak_flops_;
  Window window_;
};

// Peak FLOP/s, with dense matrices of 16 bits or of 32, by the maker's figures.
std::optional<double> peak_flops_of_gpu(std::string_view name, bool is_16_bits, bool allows_tf32);

}  // namespace trainhost
