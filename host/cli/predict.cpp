// trainhost predict
#include <trainhost/random.hpp>

#include "host/cli/experiment_loader.hpp"
#include "host/cli/generation_flags.hpp"
#include "host/cli/lines.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

Json as_json(const Record& result) {
  Json object = Json::object();
  for (const Column& column : result) {
    const th_column view = column.view();
    const th::Record record({&view, 1});
    if (column.name.ends_with(".json")) {
      object[fs::path(column.name).stem().string()] =
          column.bytes.empty() ? Json() : Json::parse(record.text(view.name));
    } else if (column.dtype == TH_I32) {
      object[column.name] = record.integers(view.name);
    } else if (column.dtype == TH_F32) {
      object[column.name] = record.floats(view.name);
    } else {
      object[column.name] = record.text(view.name);
    }
  }
  return object;
}

int predict(const Arguments& arguments) {
  const int64_t batch_size = arguments.integer("batch-size", 1).value_or(64);
  ExperimentLoader loaded(arguments, true);
  Datasets& data = loaded.resolve_for_inference();
  ModelContext context(loaded.experiment(), data, loaded.source());
  const TaskChoice choice = choose_task(context, arguments, Ties::kRefuse, [](const Task& each) {
    return each.plugin().table().evaluate != nullptr;
  });
  context.load_weights(false);

  const NoGradients no_gradients;
  const uint64_t key = th::subkey(loaded.config().run.seed, "predict");
  for_each_batch_of_lines(batch_size, [&](std::span<const std::string> lines, size_t first) {
    const Task& task = *choice.task;
    for (size_t i = 0; i < lines.size(); ++i) {
      task.check_input(lines[i], fmt::format("line {}", first + i + 1));
    }
    TaskOutput output = task.evaluate(task.request_for(choice.direction, lines, key, first));
    for (size_t i = 0; i < lines.size(); ++i) {
      for (const auto& [record, what] : output.events) {
        if (record != i || is_blank(lines[i])) continue;
        report_on_input(arguments, fmt::format("line {}", first + i + 1), what);
      }
      // A model makes something up even for a blank line.
      for (Column& column : output.results[i]) {
        if (is_blank(lines[i])) column.bytes.clear();
      }
      print_line(json_text(as_json(output.results[i])));
    }
  });
  return 0;
}

}  // namespace

Command predict_command() {
  return {"predict",
          "RUN",
          "Gives a task's answer, such as a label, for each line of stdin, as JSON lines",
          {
              {"task", "NAME", "The task, if several could answer"},
              {"from", "LANG", "The input's language"},
              {"to", "LANG", "The output's language"},
              {"batch-size", "N", "Lines to answer at once (64)"},
              kTruncateFlag,
              kCheckpointFlag,
              kSetFlag,
              kTrustFlag,
          },
          predict};
}

}  // namespace trainhost
