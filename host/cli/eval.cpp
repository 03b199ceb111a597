// trainhost eval
#include <unistd.h>

#include "host/checkpoint/run_folder.hpp"
#include "host/cli/lines.hpp"
#include "host/cli/opening.hpp"
#include "host/support/messages.hpp"
#include "host/train/combinations.hpp"
#include "host/train/evaluation.hpp"
#include "host/train/unread_columns.hpp"

namespace trainhost {
namespace {

int eval(const Arguments& arguments, World& world) {
  const std::string split = arguments.text("split").value_or("valid");
  if (split != "valid" && split != "test") refuse("--split is valid or test, not '{}'", split);
  Opening opening(arguments, true, world.placement());
  const std::optional<Checkpoint>& own = opening.own;
  if (!own && !opening.experiment.init()) {
    refuse("{} has no model.init to score. To score what it trained, name its run folder, {}",
           arguments.operands[0], opening.experiment.run_folder());
  }
  Data& data = opening.resolve({"optimizer", "logger", "monitor"},
                               own ? std::vector{split} : std::vector<std::string>{"train", split});
  check_configs_agree(world.all(), opening.experiment);
  // One process scores a run whatever mesh it was trained on.
  const Mesh mesh =
      world.placement().size == 1 ? Mesh::alone() : Mesh(world, opening.experiment["parallel"]);
  Assembly assembly(opening.experiment, data, opening.origin(), mesh);
  check_combinations(assembly);
  if (!own) refuse_unread_columns(data, assembly.tasks);
  check_data_agrees(assembly);
  Evaluator evaluator(assembly, split);
  if (!evaluator.has_data()) {
    refuse("no task has {0} data: give some with --set data.NAME.{0}=FILE", split);
  }
  assembly.load_weights(false);
  assembly.runners.start();

  // Apart from those of training, which match its log, as these may not.
  fs::path hypotheses;
  if (const std::optional<RunFolder> run = own ? RunFolder::holding(*own) : std::nullopt) {
    if (access(run->path().c_str(), W_OK) == 0) {
      hypotheses = run->path() / fmt::format("hypotheses/eval-step-{:08}", own->step());
    } else {
      note("note: the run folder is read-only, so no hypotheses are written to it");
    }
  }
  Json scores = Json::object();
  if (own) scores["step"] = own->step();
  for (const auto& [name, value] : evaluator.run(own ? own->step() : 0, hypotheses).numbers) {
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
           kCheckpointFlag,
           kSetFlag,
           kTrustFlag,
           kNprocFlag},
          [](const Arguments& arguments) {
            return on_each_rank(arguments, std::bind_front(eval, arguments));
          }};
}

}  // namespace trainhost
