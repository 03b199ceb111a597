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
  Section& parallel = opening.experiment["parallel"];
  World world(static_cast<int>(
      arguments.integer("nproc", 1, 1 << 20).value_or(Mesh::smallest_size(parallel))));
  const Mesh mesh(world, parallel);
  Assembly assembly(opening.experiment, data, opening.origin(), mesh);
  const Training training(assembly, nullptr);
  assembly.runners.start();
  if (opening.init) assembly.fill_masters(false);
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
          {kSetFlag,
           kTrustFlag,
           {"nproc", "N", "The ranks to check it for; by default the fewest it takes"}},
          check};
}

}  // namespace trainhost
