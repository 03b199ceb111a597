// trainhost generate
#include <unistd.h>

#include <trainhost/limits.hpp>

#include "host/cli/experiment_loader.hpp"
#include "host/cli/generation_flags.hpp"
#include "host/cli/lines.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"
#include "host/task/chat_generator.hpp"

namespace trainhost {
namespace {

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

// Gives the completions of lines of input, of which the first has this index.
using Generator = std::function<std::vector<std::vector<Completion>>(
    std::span<const std::string> lines, size_t first)>;

std::string place_of(const Arguments& arguments, size_t line) {
  return arguments.has("prompt") ? "--prompt" : fmt::format("line {}", line + 1);
}

bool reads_json(const Arguments& arguments) {
  return arguments.has("jsonl") && !arguments.has("prompt");
}

Generator text_generator(const Arguments& arguments, const ModelContext& context,
                         const TextGenerator::Settings& settings) {
  if (arguments.has(kSystemFlag.name)) refuse("--system needs --chat");
  if (context.predictor().vocabulary().chat_template()) {
    note("note: continuing plain text. To have the model answer, add --chat.");
  }
  // A task without `prompt` still leaves a language model that can continue text.
  const auto has_prompt = [](const Task& task) { return task.plugin().table().prompt != nullptr; };
  const bool any_has_prompt = std::ranges::any_of(context.tasks(), has_prompt);
  const auto [task, direction] =
      choose_task(context, arguments, Ties::kTakeFirst,
                  [&](const Task& each) { return has_prompt(each) || !any_has_prompt; });
  const TextGenerator generator(context.predictor(), *task, direction, settings);
  return [&arguments, task, generator](std::span<const std::string> lines, size_t first) {
    std::vector<std::string> texts(lines.begin(), lines.end());
    for (size_t i = 0; i < texts.size(); ++i) {
      if (reads_json(arguments)) texts[i] = unquoted(texts[i], first + i);
      task->check_input(texts[i], place_of(arguments, first + i));
    }
    return generator.complete(texts, first, warn_of_line);
  };
}

// Gives templates what the dataset jsonl would: text in one piece, and arguments as an object.
void normalize_turn(Json& turn) {
  const Json& parts = member(turn, "content");
  const auto is_text = [](const Json& part) { return member(part, "text").is_string(); };
  if (parts.is_array() && std::ranges::all_of(parts, is_text)) {
    std::string text;
    for (const Json& part : parts) text += part["text"].get<std::string>();
    turn["content"] = text;
  }
  if (!turn.contains("tool_calls")) return;
  if (parts.is_null()) turn["content"] = "";
  for (Json& call : turn["tool_calls"]) {
    const Json& given = nested_member(call, "function.arguments");
    const Json parsed = given.is_string() ? parse_object<Json>(given.get<std::string>()) : Json();
    if (!parsed.is_null()) call["function"]["arguments"] = parsed;
  }
}

// Null for a blank line.
Json conversation_in(const std::string& line, size_t index, const Arguments& arguments) {
  Json conversation = Json::object();
  if (reads_json(arguments) && (line.starts_with('{') || line.starts_with('['))) {
    conversation = parse_object<Json>(line);
    if (conversation.is_null()) refuse("line {}: it is not a valid JSON object", index + 1);
  }
  if (!conversation.contains("messages")) {
    const std::string text = reads_json(arguments) ? unquoted(line, index) : line;
    if (is_blank(text)) return {};
    conversation["messages"].push_back({{"role", "user"}, {"content", text}});
  }
  if (const auto given = arguments.text(kSystemFlag.name)) conversation.emplace("system", *given);
  const Json system = member(conversation, "system");
  Json& turns = conversation["messages"];
  if (!turns.is_array() || turns.empty()) return conversation;  // The encoder refuses it.
  if (system.is_string() && member(turns[0], "role") != "system") {
    turns.insert(turns.begin(), Json{{"role", "system"}, {"content", system}});
  }
  for (Json& turn : turns) normalize_turn(turn);
  return conversation;
}

Generator chat_generator(const Arguments& arguments, const Predictor& predictor,
                         const TextGenerator::Settings& settings) {
  const ChatGenerator generator(predictor, settings);
  const std::vector<Completion> blank(settings.decoding.hypotheses);
  return [&arguments, generator, blank](std::span<const std::string> lines, size_t first) {
    std::vector<Example> prompts;
    std::vector<size_t> asked;
    for (size_t line = first; line < first + lines.size(); ++line) {
      const Json conversation = conversation_in(lines[line - first], line, arguments);
      if (conversation.is_null()) continue;
      try {
        prompts.push_back(
            generator.prompt(conversation, line, std::bind_front(warn_of_line, line)));
      } catch (const th::InputError& error) {
        refuse("{}: {}", place_of(arguments, line), error.what());
      }
      asked.push_back(line - first);
    }
    std::vector completions(lines.size(), blank);
    for (size_t i = 0; std::vector<Completion>& reply : generator.reply(prompts))
      completions[asked[i++]] = std::move(reply);
    return completions;
  };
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
  const TextGenerator::Settings settings =
      generation_settings(arguments, predictor.generation(), loaded.config().run.seed);
  const Generator complete = arguments.has("chat") ? chat_generator(arguments, predictor, settings)
                                                   : text_generator(arguments, context, settings);
  context.load_weights(false);

  const auto answer = [&](std::span<const std::string> lines, size_t first) {
    for (const std::vector<Completion>& completions : complete(lines, first)) {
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
      "Continues, translates or answers each line of stdin",
      {
          {"prompt", "TEXT", "Use this text in place of stdin, and keep the answer's line breaks"},
          {"chat", nullptr,
           "Answer each line as a user's message; in JSON lines, read \"messages\" too"},
          kSystemFlag,
          {"from", "LANG", "The input's language"},
          {"to", "LANG", "The output's language"},
          {"task", "NAME", "The task whose prompts to use, if several could"},
          {"beam", "WIDTH", "Beam search; by default 1 (greedy), or a pretrained model's own"},
          {"length-penalty", "POWER", "A beam's score is divided by its length to this power (1)"},
          {"n-best", "N", "Give N beams or samples for each input"},
          kTemperatureFlag,
          kTopKFlag,
          kTopPFlag,
          kSeedFlag,
          {"stop", "TEXT", "End before this text; may be given several times", true},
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
