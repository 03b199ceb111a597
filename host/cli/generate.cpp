// trainhost generate
#include <unistd.h>

#include <trainhost/limits.hpp>
#include <trainhost/random.hpp>

#include "host/cli/experiment_loader.hpp"
#include "host/cli/lines.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"
#include "host/task/text_generator.hpp"

namespace trainhost {
namespace {

th_decoding decoding_from(const Arguments& arguments, const GenerationConfig& defaults) {
  auto decoding = th::sized<th_decoding>();
  decoding.length_penalty =
      arguments.number("length-penalty", -10, 10).value_or(defaults.length_penalty);
  decoding.top_k = static_cast<int32_t>(arguments.integer("top-k", 0).value_or(0));
  decoding.top_p = arguments.number("top-p", 1e-9, 1).value_or(1);
  const bool narrows_samples = arguments.has("top-k") || arguments.has("top-p");
  decoding.temperature = arguments.number("temperature", 0, 1000).value_or(narrows_samples ? 1 : 0);
  decoding.beam =
      static_cast<int32_t>(arguments.integer("beam", 1, 1024)
                               .value_or(decoding.temperature > 0 ? 1 : defaults.num_beams));
  decoding.hypotheses = static_cast<int32_t>(arguments.integer("n-best", 1, 1024).value_or(1));
  if (decoding.beam > 1 && decoding.temperature > 0) {
    refuse("--beam does not go with --temperature, --top-k or --top-p");
  }
  if (decoding.temperature == 0 && decoding.hypotheses > decoding.beam) {
    refuse("--n-best needs a --beam at least as wide, or a --temperature");
  }
  return decoding;
}

void mention_own_sampling(const th_decoding& own) {
  note("note: decoding without sampling. The model's publisher samples with --temperature {:g}{}{}",
       own.temperature, own.top_k > 0 ? fmt::format(" --top-k {}", own.top_k) : "",
       own.top_p < 1 ? fmt::format(" --top-p {:g}", own.top_p) : "");
}

// A JSON string, or an object that holds one; any other line is taken as it is.
std::string unquoted(const std::string& line, size_t index) {
  if (th::nests_too_deep(line)) refuse("line {}: the JSON {}", index + 1, th::too_deep());
  const Json parsed = th::parse_json<Json>(line);
  if (parsed.is_string()) return parsed;
  if (!parsed.is_object()) return line;
  for (const char* key : {"text", "prompt"}) {
    if (member(parsed, key).is_string()) return parsed[key];
  }
  refuse("line {}: the object has no string under 'text' or 'prompt'", index + 1);
}

std::string as_json(const std::vector<Completion>& completions) {
  Json all = Json::array();
  for (const Completion& each : completions) {
    all.push_back({{"text", each.text}, {"score", each.score}});
  }
  Json line = all[0];
  if (all.size() > 1) line["hypotheses"] = all;
  return json_text(line);
}

int generate(const Arguments& arguments) {
  const int64_t batch_size = arguments.integer("batch-size", 1).value_or(64);
  const bool is_jsonl = arguments.has("jsonl");
  const std::optional<std::string> prompt = arguments.text("prompt");
  ExperimentLoader loaded(arguments, true);
  Datasets& data = loaded.resolve_for_inference();
  ModelContext context(loaded.experiment(), data, loaded.source());
  const Predictor& predictor = context.predictor();
  if (predictor.model().info().abilities == TH_MODEL_BIDIRECTIONAL) {
    refuse("the {} cannot generate text. Try trainhost predict.",
           predictor.model().plugin().title());
  }
  // A task without `prompt` still leaves a language model that can continue text.
  const auto has_prompt = [](const Task& task) { return task.plugin().table().prompt != nullptr; };
  const bool any_has_prompt = std::ranges::any_of(context.tasks(), has_prompt);
  const auto [task, direction] =
      choose_task(context, arguments, Ties::kTakeFirst,
                  [&](const Task& each) { return has_prompt(each) || !any_has_prompt; });
  TextGenerator::Settings settings{
      decoding_from(arguments, predictor.generation()),
      static_cast<int32_t>(arguments.integer("max-tokens", 1).value_or(0))};
  if (predictor.generation().sampling && settings.decoding.temperature == 0 &&
      !arguments.has("temperature")) {
    mention_own_sampling(*predictor.generation().sampling);
  }
  context.load_weights(false);
  settings.key = th::subkey(
      arguments.integer("seed", 0, INT64_MAX).value_or(loaded.config().run.seed), "generate");
  const TextGenerator generator(predictor, *task, direction, settings);

  const auto answer = [&](std::span<const std::string> lines, size_t first) {
    std::vector<std::string> texts(lines.begin(), lines.end());
    for (size_t i = 0; i < texts.size(); ++i) {
      if (is_jsonl && !prompt) texts[i] = unquoted(texts[i], first + i);
      task->check_input(texts[i], prompt ? "--prompt" : fmt::format("line {}", first + i + 1));
    }
    for (const std::vector<Completion>& completions :
         generator.complete(texts, first, warn_of_line)) {
      if (is_jsonl) {
        print_line(as_json(completions));
        continue;
      }
      for (const Completion& each : completions) {
        const std::string text = prompt ? each.text : one_line(each.text);
        print_line(isatty(STDOUT_FILENO) != 0 ? printable(text) : text);
      }
    }
  };
  if (prompt) {
    answer({&*prompt, 1}, 0);
  } else {
    for_each_batch_of_lines(batch_size, answer);
  }
  return 0;
}

}  // namespace

Command generate_command() {
  return {
      "generate",
      "RUN|EXP.toml",
      "Continues or translates each line of stdin",
      {
          {"prompt", "TEXT", "Use this text in place of stdin, and keep the answer's line breaks"},
          {"from", "LANG", "The input's language"},
          {"to", "LANG", "The output's language"},
          {"task", "NAME", "The task whose prompts to use, if several could"},
          {"beam", "WIDTH", "Beam search; by default 1 (greedy), or a pretrained model's own"},
          {"length-penalty", "POWER", "A beam's score is divided by its length to this power (1)"},
          {"n-best", "N", "Give N beams or samples for each input"},
          {"temperature", "T", "Sample; 0 is greedy"},
          {"top-k", "K", "Sample among the K likeliest tokens"},
          {"top-p", "P", "Sample among the likeliest tokens that reach this probability"},
          {"seed", "SEED", "Of the samples; by default the run's"},
          {"max-tokens", "N", "The most tokens to add; for open-ended text, 256 by default"},
          {"batch-size", "N", "Lines to decode at once (64)"},
          {"jsonl", nullptr, "Write JSON lines, and read JSON strings or {\"text\": ...}"},
          kCheckpointFlag,
          kSetFlag,
          kTrustFlag,
      },
      generate};
}

}  // namespace trainhost
