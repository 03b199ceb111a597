// trainhost check
#include "host/cli/opening.hpp"
#include "host/support/error.hpp"
#include "host/train/training.hpp"

namespace trainhost {
namespace {

// All of the output is TOML, so that it can be saved and run.
int check(const Arguments& arguments) {
  Opening opening(arguments, false);
  Data& data = opening.resolve({}, {kSplits.begin(), kSplits.end()});
  Assembly assembly(opening.experiment, data, opening.origin());
  const Training training(assembly, nullptr);
  assembly.runners.start();
  if (opening.init) assembly.load_weights(false);
  opening.warn_if_unable_to_resume();

  fmt::print("{}\n", opening.experiment.to_toml());
  for (const Parameter& each : assembly.predictor.parameters.all()) {
    if (!arguments.has("verbose")) break;
    fmt::print("# {} {}{}\n", each.declared.name, each.declared.shape,
               each.is_trainable ? "" : " frozen");
  }
  for (const auto& [name, value] : training.facts()) fmt::print("# {}: {}\n", name, value);
  return 0;
}

}  // namespace

Command check_command() {
  return {"check",
          "EXP.toml",
          "Validates a config, and prints it resolved, with the model's size",
          {kSetFlag},
          check};
}

}  // namespace trainhost
