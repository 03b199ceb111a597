// trainhost export
#include "host/model/export.hpp"
#include "host/checkpoint/run_folder.hpp"
#include "host/cli/opening.hpp"
#include "host/support/messages.hpp"

namespace trainhost {
namespace {

// The masters, which hold `last`, become the mean of it and of the checkpoints before it.
void average(const Parameters& parameters, const Checkpoint& last, int64_t count) {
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
  steps.pop_back();
  for (double seen = 1; const int64_t step : steps) {
    const Checkpoint checkpoint(run.checkpoint_path(step));
    const SavedTensors saved = checkpoint.tensors(checkpoint.weights_in_use());
    ++seen;
    for (const Shard& shard : parameters.shards()) {
      shard.values.call("lerp_.Scalar", saved.whole(shard.name), 1 / seen);
    }
  }
}

// The token with which the tasks start a decoder that has a source.
std::optional<int32_t> decoder_start(const Assembly& assembly) {
  std::set<int32_t> starts;
  const std::array<std::string, 1> line{"a"};
  for (const Task& task : assembly.tasks) {
    for (const Direction& direction : task.directions()) {
      if (task.plugin().table().prompt == nullptr) continue;
      const Example prompt = task.prompt(task.request_for(direction, line, 0, 0)).examples.at(0);
      if (prompt.sequences.size() > 1) starts.insert(prompt.sequences.back().tokens.at(0));
    }
  }
  if (starts.size() > 1) {
    refuse(
        "this model writes several languages, each after its own token, but a decoder of "
        "transformers has one token to start from");
  }
  return starts.empty() ? std::nullopt : std::optional(*starts.begin());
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
  if (count > 1 && opening.own) average(assembly.predictor.parameters, *opening.own, count);
  assembly.predictor.bind();

  write_for_huggingface(assembly.predictor, decoder_start(assembly), destination);
  for (const Parameter& each : assembly.predictor.parameters.all()) {
    if (each.belongs_to_task)
      warn("{} is a task's, not the model's, and is left out", each.declared.name);
  }
  note("wrote {}", destination);
  return 0;
}

}  // namespace

Command export_command() {
  return {"export",
          "RUN OUT",
          "Writes a folder that Hugging Face's transformers can load",
          {{"average", "N", "Average the last N checkpoints, up to the one that is chosen"},
           kCheckpointFlag},
          [](const Arguments& arguments) { return export_model(arguments); },
          2,
          2};
}

}  // namespace trainhost
