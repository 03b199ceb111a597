// trainhost eval
#include <unistd.h>

#include "host/checkpoint/run_folder.hpp"
#include "host/cli/experiment_loader.hpp"
#include "host/cli/generation_flags.hpp"
#include "host/cli/lines.hpp"
#include "host/eval/evaluator.hpp"
#include "host/support/messages.hpp"
#include "host/task/compatibility.hpp"
#include "host/task/unread_columns.hpp"

namespace trainhost {
namespace {

int eval(const Arguments& arguments, World& world) {
  const std::string split = arguments.text("split").value_or("valid");
  if (split != "valid" && split != "test") refuse("--split is valid or test, not '{}'", split);
  ExperimentLoader loaded(arguments, true, world.launch());
  const Checkpoint* checkpoint = loaded.checkpoint();
  if (checkpoint == nullptr && !loaded.experiment().init()) {
    refuse("{} has no model.init to score. To score what it trained, name its run folder, {}",
           arguments.operands[0], loaded.config().run.dir);
  }
  Datasets& data = loaded.resolve(
      {"optimizer", "logger", "monitor"},
      checkpoint != nullptr ? std::vector{split} : std::vector<std::string>{"train", split});
  check_configs_agree(world.all(), loaded.experiment());
  // One process scores a run whatever mesh it was trained on.
  const Mesh mesh =
      world.launch().size == 1 ? Mesh::alone() : Mesh(world, loaded.config().parallel);
  ModelContext context(loaded.experiment(), data, loaded.source(), mesh);
  check_combinations(context, loaded.config().train);
  if (checkpoint == nullptr) refuse_unread_columns(data, context.tasks());
  check_data_agrees(context);
  Evaluator evaluator(loaded.experiment(), data, context, split);
  if (!evaluator.has_data()) {
    refuse("no task has {0} data: give some with --set data.NAME.{0}=FILE", split);
  }
  context.load_weights(false);
  quantize_as_asked(arguments, context.predictor().model());
  context.runners().start();

  // These hypotheses get their own folder, since those of training must keep matching its log.
  fs::path hypotheses;
  if (const std::optional<RunFolder> run =
          checkpoint != nullptr ? RunFolder::holding(*checkpoint) : std::nullopt) {
    if (access(run->path().c_str(), W_OK) == 0) {
      hypotheses = run->path() / fmt::format("hypotheses/eval-step-{:08}", checkpoint->step());
    } else {
      note("note: the run folder is read-only, so no hypotheses are written to it");
    }
  }
  Json scores = Json::object();
  if (checkpoint != nullptr) scores["step"] = checkpoint->step();
  const EvalReport report = evaluator.run(checkpoint != nullptr ? checkpoint->step() : 0,
                                          loaded.config().train.micro_batch_tokens, hypotheses);
  for (const auto& [name, value] : report.metrics) {
    const bool is_whole = value == std::floor(value) && std::abs(value) < 0x1p53;
    scores[name] = is_whole ? Json(static_cast<int64_t>(value)) : Json(value);
  }
  if (world.is_leader()) print_line(json_text(scores));
  return 0;
}

}  // namespace

Command eval_command() {
  return {"eval",
          "RUN|EXP.toml",
          "Scores a checkpoint, or a config's model.init, as one JSON object",
          {{"split", "SPLIT", "valid (the default) or test"},
           kQuantizeFlag,
           kCheckpointFlag,
           kSetFlag,
           kTrustFlag,
           kNprocFlag},
          [](const Arguments& arguments) {
            return on_each_rank(arguments, std::bind_front(eval, arguments));
          }};
}

}  // namespace trainhost
