// trainhost export
#include "host/model/export.hpp"
#include "host/checkpoint/run_folder.hpp"
#include "host/cli/opening.hpp"
#include "host/support/messages.hpp"
#include "host/train/prompt_layout.hpp"

namespace trainhost {
namespace {

// The masters become the mean of `last` and of the checkpoints before it. Each one's adapters are
// merged first, since a product of mean factors is not the mean of the products.
void average(const Assembly& assembly, const Checkpoint& last, int64_t count) {
  const RunFolder run(last.folder().parent_path().parent_path());
  std::vector<int64_t> steps = run.owns(last) ? run.steps() : std::vector{last.step()};
  std::erase_if(steps, [&](int64_t step) { return step > last.step(); });
  if (std::ssize(steps) < count) {
    refuse(
        "--average {} needs as many checkpoints, and there are only those of the steps {}. Set "
        "checkpoint.every and checkpoint.keep.",
        count, fmt::join(steps, ", "));
  }
  steps.erase(steps.begin(), steps.end() - count);
  note("averaging the steps {}", fmt::join(steps, ", "));
  const Predictor& predictor = assembly.predictor;
  const Shards shards = predictor.parameters.shards();
  for (double seen = 0; const int64_t step : steps) {
    const Pretrained source(run.checkpoint_path(step), assembly.experiment);
    ++seen;
    for (size_t i = 0; i < shards.size(); ++i) {
      const auto weight = source.weight(shards[i].name, predictor.model.adapters());
      if (!weight) {  // A new adapter changes nothing.
        initialize(predictor.parameters.all()[i].declared, shards[i], assembly.experiment.seed());
        continue;
      }
      const th::Tensor values = shards[i].values.call("empty_like");
      weight->read(0, values.elements<float>());
      shards[i].values.call("lerp_.Scalar", values, 1 / seen);
    }
  }
}

int export_model(Arguments arguments) {
  const int64_t count = arguments.integer("average", 1).value_or(1);
  const fs::path destination = resolve_path(".", arguments.operands[1]);
  if (fs::exists(destination) && !(fs::is_directory(destination) && fs::is_empty(destination))) {
    refuse("{} exists already. Remove it, or name another folder.", destination);
  }
  arguments.flags["set"] = {"run.device=cpu"};
  Opening opening(arguments, true);
  Data& data = opening.resolve_for_use();
  if (count > 1 && !opening.own) refuse("--average needs a run folder");
  Origin origin = opening.origin();
  origin.keeps_fp32 = true;
  Assembly assembly(opening.experiment, data, origin);
  assembly.fill_masters(false);
  if (count > 1 && opening.own) average(assembly, *opening.own, count);
  assembly.predictor.bind();

  write_for_huggingface(assembly.predictor, prompt_layout(assembly), assembly.classifier_heads(),
                        destination);
  note("wrote {}", destination);
  return 0;
}

}  // namespace

Command export_command() {
  return {"export",
          "RUN OUT",
          "Writes a folder that Hugging Face's transformers can load",
          {{"average", "N", "Average the last N checkpoints, up to the one that is chosen"},
           kCheckpointFlag,
           kTrustFlag},
          [](const Arguments& arguments) { return export_model(arguments); },
          2,
          2};
}

}  // namespace trainhost
