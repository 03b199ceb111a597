// trainhost bench
#include <fmt/chrono.h>

#include "host/cli/experiment_loader.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/support/streams.hpp"
#include "host/support/text.hpp"
#include "host/task/compatibility.hpp"
#include "host/train/trainer.hpp"

namespace trainhost {
namespace {

Metrics time_steps(Trainer& trainer, int64_t untimed, int64_t timed) {
  for (int64_t step = 0; step < untimed; ++step) trainer.train_step();
  trainer.take_throughput();
  for (int64_t step = 0; step < timed; ++step) trainer.train_step();
  return trainer.take_throughput();
}

// Every row has the same columns.
Json row_for(const Config& config, const ModelContext& context, const Trainer& trainer,
             int64_t steps, const Metrics& speed, double peak_bytes) {
  const Mesh& mesh = context.mesh();
  const std::optional<int64_t> micro_batch_tokens = trainer.micro_batch_tokens();
  const char* job = std::getenv("SLURM_JOB_ID");
  Json row{{"date", fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(
                                                 std::chrono::system_clock::now()))},
           {"job_id", job == nullptr ? Json() : Json(job)},
           {"name", config.run.name},
           {"model", context.predictor().model().plugin().section().library().name()},
           {"parameters", context.predictor().parameters().count()},
           {"vocabulary", context.predictor().vocabulary().size()},
           {"context_length", context.predictor().model().info().context},
           {"device", device_name()},
           {"threads", thread_count()},
           {"ranks", mesh.all.size()},
           {"data", mesh.data.size()},
           {"tensor", mesh.tensor.size()},
           {"pipeline", mesh.pipeline.size()},
           {"context", mesh.context.size()},
           {"zero", mesh.zero},
           {"precision", name_of(config.train.precision)},
           {"recompute", config.train.recompute},
           {"micro_batch_tokens", micro_batch_tokens ? Json(*micro_batch_tokens) : Json()},
           {"steps", steps}};
  for (const std::string name :
       {"step_seconds", "tokens_per_sec", "examples_per_sec", "flops_per_sec", "mfu"}) {
    const auto found = std::ranges::find(speed, "speed/" + name, &Metrics::value_type::first);
    row[name] = found == speed.end() ? Json() : Json(found->second);
  }
  row["peak_resident_bytes"] = static_cast<int64_t>(peak_bytes);
  return row;
}

// Quoted, and never a spreadsheet's formula.
std::string cell(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  std::string quoted = "\"";
  for (const char letter : one_line(value.get<std::string>())) {
    if (quoted.size() == 1 && std::string_view("=+-@\t").find(letter) != std::string_view::npos)
      quoted += '\'';
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

// Many jobs may share the file.
void append(const fs::path& path, const Json& row) {
  std::vector<std::string> names;
  std::vector<std::string> cells;
  for (const auto& [name, value] : row.items()) {
    names.push_back(name);
    cells.push_back(cell(value));
  }
  const std::string header = fmt::to_string(fmt::join(names, ","));
  const File file = File::for_appending(path);
  file.lock();
  const std::string before = read_file(path);
  if (before.empty()) {
    file.write(header + "\n");
  } else if (before.substr(0, before.find_first_of("\r\n")).find(header) == std::string::npos) {
    refuse("{} has other columns than bench writes. Name another file with --csv.", path);
  } else if (!before.ends_with('\n')) {
    file.write("\n");
  }
  file.write(fmt::format("{}\n", fmt::join(cells, ",")));
}

int bench_on_rank(const Arguments& arguments, World& world) {
  const int64_t untimed = arguments.integer("warmup", 0, 1'000'000).value_or(3);
  const int64_t timed = arguments.integer("steps", 1, 1'000'000).value_or(10);
  ExperimentLoader loaded(arguments, false, world.launch());
  Datasets& data = loaded.resolve({}, {kSplits.begin(), kSplits.end()});
  const HealthConfig& health = loaded.config().health;
  for (const auto& [key, is_on] : {std::pair{"sanity_checks", health.sanity_checks},
                                   {"replay_every", health.replay_every > 0},
                                   {"layer_norms", health.layer_norms}}) {
    if (is_on) health.refuse(key, "would be timed too. Turn it off for bench.");
  }
  check_configs_agree(world.all(), loaded.experiment());
  const Mesh mesh(world, loaded.config().parallel);
  ModelContext context(loaded.experiment(), data, loaded.source(), mesh);
  Trainer trainer(loaded.experiment(), data, context, nullptr);
  if (trainer.last_step() < untimed + timed) {
    refuse("the run has {} steps, fewer than --warmup and --steps together", trainer.last_step());
  }
  trainer.allocate();
  context.runners().start();

  const Metrics speed = time_steps(trainer, untimed, timed);
  const double peak =
      mesh.all.all_reduce_values({static_cast<double>(peak_resident_memory())}, Reduction::kMax)[0];
  if (!world.is_leader()) return 0;
  const Json row = row_for(loaded.config(), context, trainer, timed, speed, peak);
  fmt::print("{}\n", json_text(row));
  append(arguments.text("csv").value_or("bench.csv"), row);
  flush_stdout();
  return 0;
}

int bench(const Arguments& arguments) {
  return on_each_rank(arguments, [&](World& world) {
    return with_advice_on_memory([&] { return bench_on_rank(arguments, world); });
  });
}

}  // namespace
}  // namespace trainhost

int main(int argc, char** argv) {
  return trainhost::run_as_helper(trainhost::bench_command(), trainhost::bench,
                                  {argv + 1, argv + argc});
}
