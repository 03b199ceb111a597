// An optimizer that only flips the lowest bit of one weight, on rank 1, in its third update.
#include <trainhost/optimizer.hpp>

namespace {

struct Flipper {
  void step(const th::Update& update) const {
    const char* rank = std::getenv("RANK");
    for (const th::Trainable& parameter : update.parameters) {
      const bool is_chosen = parameter.name == std::string_view("decoder.tokens.weight");
      if (!is_chosen || parameter.updates != 3 || rank != std::string_view("1")) continue;
      const th::Tensor bits = parameter.value.call("view.dtype", th::Dtype{TH_I32});
      bits.call("view", -1).call("select.int", 0, 7).call("bitwise_xor_.Scalar", 1);
    }
  }
};

}  // namespace

TH_EXPORT(th::optimizer<Flipper>({.name = "flipper", .summary = "Flips one bit on one rank"}))
