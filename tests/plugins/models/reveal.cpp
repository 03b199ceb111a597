// An optimizer that makes checkpoints show gradients. Its first update shakes the weights, since
// biases of 0 and gains of 1 would hide mistakes. Its second replaces them by their gradients.
#include <trainhost/optimizer.hpp>
#include <trainhost/random.hpp>

namespace {

struct Reveal {
  void step(const th::Update& update) const {
    for (const th::Trainable& parameter : update.parameters) {
      if (parameter.updates > 1) {
        parameter.value.call("copy_", parameter.gradient);
        continue;
      }
      th::Random random(th::subkey(0, parameter.name));
      std::vector<float> noise(parameter.value.size());
      for (float& each : noise) each = static_cast<float>(0.4 * (random.unit() - 0.5));
      parameter.value.call("add_.Tensor", th::Tensor::of(noise).call("view_as", parameter.value));
    }
  }
};

}  // namespace

TH_EXPORT(th::optimizer<Reveal>({.name = "reveal", .summary = "Stores gradients as weights"}))
