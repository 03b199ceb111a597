// trainhost check
#include "host/cli/example_printer.hpp"
#include "host/cli/experiment_loader.hpp"
#include "host/support/error.hpp"
#include "host/train/trainer.hpp"

namespace trainhost {
namespace {

// All of the output is TOML, so that it can be saved and run.
int check(const Arguments& arguments) {
  const int64_t examples = arguments.integer("examples", 0).value_or(0);
  ExperimentLoader loaded(arguments, false);
  Datasets& data = loaded.resolve({}, {kSplits.begin(), kSplits.end()});
  const ParallelConfig& parallel = loaded.config().parallel;
  World world(static_cast<int>(
      arguments.integer("nproc", 1, 1 << 20).value_or(Mesh::smallest_size(parallel))));
  const Mesh mesh(world, parallel);
  ModelContext context(loaded.experiment(), data, loaded.source(), mesh);
  const Trainer trainer(loaded.experiment(), data, context, nullptr);
  context.runners().start();
  if (loaded.source().init != nullptr) context.fill_masters(false);
  loaded.warn_if_unable_to_resume();

  fmt::print("{}\n", loaded.experiment().to_toml());
  for (const Parameter& each : context.predictor().parameters().all()) {
    if (!arguments.has("verbose")) break;
    fmt::print("# {} {}{}\n", each.declared.name, each.declared.shape,
               each.is_trainable ? "" : " frozen");
  }
  for (const auto& [name, value] : trainer.facts()) fmt::print("# {}: {}\n", name, value);
  if (examples > 0) print_examples(context, data, examples, loaded.config().run.seed);
  return 0;
}

}  // namespace

Command check_command() {
  return {"check",
          "EXP.toml",
          "Validates a config, and prints it resolved, with the model's size",
          {kSetFlag,
           kTrustFlag,
           {"examples", "N", "Show N examples of each task, with the trained tokens marked"},
           {"nproc", "N", "The ranks to check it for; by default the fewest it takes"}},
          check};
}

}  // namespace trainhost
