// trainhost bench
#include <fmt/chrono.h>

#include "host/cli/opening.hpp"
#include "host/health/memory.hpp"
#include "host/health/speed.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/support/streams.hpp"
#include "host/support/text.hpp"
#include "host/train/combinations.hpp"

namespace trainhost {
namespace {

Numbers time_steps(Training& training, int64_t untimed, int64_t timed) {
  const Progress& progress = training.progress;
  Speedometer speed(training.assembly.experiment, training.assembly.mesh.all.size());
  for (int64_t step = 0; step < untimed + timed; ++step) {
    const auto begun = std::chrono::steady_clock::now();
    const auto [tokens, examples] = std::pair(progress.tokens, progress.examples);
    const double flops = training.step(nullptr).flops;
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begun;
    if (step >= untimed)
      speed.add_step(progress.tokens - tokens, progress.examples - examples, flops, taken.count());
  }
  return speed.take();
}

// Every row has the same columns.
Json row_for(const Training& training, int64_t steps, const Numbers& speed, double peak_bytes) {
  const Assembly& assembly = training.assembly;
  const Mesh& mesh = assembly.mesh;
  const Section& train = assembly.experiment["train"];
  const char* job = std::getenv("SLURM_JOB_ID");
  Json row{{"date", fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(
                                                 std::chrono::system_clock::now()))},
           {"job_id", job == nullptr ? Json() : Json(job)},
           {"name", assembly.experiment["run"]["name"]},
           {"model", assembly.experiment["model"].library().name()},
           {"parameters", assembly.predictor.parameters.count()},
           {"vocabulary", assembly.predictor.vocabulary.size()},
           {"context_length", assembly.predictor.model.info().context},
           {"device", device_name()},
           {"threads", thread_count()},
           {"ranks", mesh.all.size()},
           {"data", mesh.data.size()},
           {"tensor", mesh.tensor.size()},
           {"pipeline", mesh.pipeline.size()},
           {"context", mesh.context.size()},
           {"zero", mesh.zero},
           {"precision", train["precision"]},
           {"recompute", train["recompute"]},
           {"micro_batch_tokens", train["micro_batch_tokens"]},
           {"steps", steps}};
  for (const std::string name :
       {"step_seconds", "tokens_per_sec", "examples_per_sec", "flops_per_sec", "mfu"}) {
    const auto found = std::ranges::find(speed, "speed/" + name, &Numbers::value_type::first);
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

int bench(const Arguments& arguments, World& world) {
  const int64_t untimed = arguments.integer("warmup", 0, 1'000'000).value_or(3);
  const int64_t timed = arguments.integer("steps", 1, 1'000'000).value_or(10);
  Opening opening(arguments, false, world.placement());
  Data& data = opening.resolve({}, {kSplits.begin(), kSplits.end()});
  const Section& health = opening.experiment["health"];
  for (const char* key : {"sanity_checks", "replay_every", "layer_norms"}) {
    if (health[key] != false && health[key] != 0)
      health.refuse(key, "would be timed too. Turn it off for bench.");
  }
  check_configs_agree(world.all(), opening.experiment);
  const Mesh mesh(world, opening.experiment["parallel"]);
  Assembly assembly(opening.experiment, data, opening.origin(), mesh);
  Training training(assembly, nullptr);
  if (training.planner.last_step() < untimed + timed) {
    refuse("the run has {} steps, fewer than --warmup and --steps together",
           training.planner.last_step());
  }
  training.allocate();
  assembly.runners.start();

  const Numbers speed = time_steps(training, untimed, timed);
  const double peak =
      mesh.all.reduced({static_cast<double>(peak_resident_memory())}, Reduction::kMax)[0];
  if (!world.is_leader()) return 0;
  const Json row = row_for(training, timed, speed, peak);
  fmt::print("{}\n", json_text(row));
  append(arguments.text("csv").value_or("bench.csv"), row);
  flush_stdout();
  return 0;
}

}  // namespace

Command bench_command() {
  return {"bench",
          "EXP.toml",
          "Times a few steps, prints the result as JSON, and appends it to a CSV file",
          {{"steps", "N", "Steps to time (10)"},
           {"warmup", "N", "Steps before those (3)"},
           {"csv", "FILE", "By default bench.csv"},
           kSetFlag,
           kTrustFlag,
           kNprocFlag},
          [](const Arguments& arguments) {
            return on_each_rank(arguments, [&](World& world) {
              return with_advice_on_memory([&] { return bench(arguments, world); });
            });
          }};
}

}  // namespace trainhost
