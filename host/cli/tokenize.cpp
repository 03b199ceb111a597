// trainhost tokenize
#include <trainhost/limits.hpp>

#include "host/cli/experiment_loader.hpp"
#include "host/cli/lines.hpp"
#include "host/support/error.hpp"

namespace trainhost {
namespace {

th::Tokens parse_ids(const std::string& line) {
  const Json ids = th::parse_json<Json>(line);
  const auto is_id = [](const Json& id) { return id.is_number_unsigned() && id <= INT32_MAX; };
  if (!ids.is_array() || !std::ranges::all_of(ids, is_id)) refuse("it is not a JSON array of ids");
  return ids;
}

int tokenize(const Arguments& arguments) {
  constexpr size_t kLinesAtOnce = 4096;
  ExperimentLoader loaded(arguments, true);
  Datasets& data = loaded.resolve(
      {"model", "task", "frozen", "optimizer", "logger", "monitor", "metric", "reward", "runner"},
      loaded.checkpoint() != nullptr ? std::vector<std::string>()
                                     : std::vector<std::string>{"train"});
  Vocabulary vocabulary(loaded.experiment().section("tokenizer"));
  prepare_vocabulary(vocabulary, loaded.experiment(), data, loaded.source());

  const bool decodes = arguments.has("decode");
  for_each_batch_of_lines(kLinesAtOnce, [&](std::span<const std::string> lines, size_t first) {
    std::vector<std::string> results(lines.size());
    parallel_for(std::ssize(lines), 64, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        try {
          if (!decodes) vocabulary.check(lines[i]);
          results[i] = decodes ? vocabulary.decode(parse_ids(lines[i]))
                               : fmt::format("{}", vocabulary.encode(lines[i]));
        } catch (const th::InputError& error) {
          refuse("line {}: {}", first + i + 1, error.what());
        }
      }
    });
    for (const std::string& answer : results) print_line(answer);
  });
  return 0;
}

}  // namespace

Command tokenize_command() {
  return {"tokenize",
          "EXP.toml|RUN",
          "Turns each line of stdin into a JSON array of token ids",
          {{"decode", nullptr, "Turn such arrays back into text"},
           kCheckpointFlag,
           kSetFlag,
           kTrustFlag},
          tokenize};
}

}  // namespace trainhost
