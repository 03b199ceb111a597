// trainhost generate
#include <unistd.h>

#include <trainhost/limits.hpp>

#include "host/cli/experiment_loader.hpp"
#include "host/cli/generation_flags.hpp"
#include "host/cli/lines.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/messages.hpp"
#include "host/support/streams.hpp"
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

std::string as_json(const std::vector<Completion>& completions, bool has_log_probs) {
  Json all = Json::array();
  for (const auto& [text, hypothesis] : completions) {
    Json& each = all.emplace_back(Json{{"text", text}, {"score", hypothesis.score}});
    each["finish_reason"] = hypothesis.ended ? "stop" : "length";
    if (has_log_probs)
      each.update({{"tokens", hypothesis.tokens}, {"logprobs", hypothesis.log_probs}});
  }
  Json line = all[0];
  if (all.size() > 1) line["hypotheses"] = all;
  return json_text(line);
}

// Prints completions in the order of their lines, each as soon as the earlier ones are done.
class OrderedPrinter {
 public:
  explicit OrderedPrinter(const Arguments& arguments) : arguments_(arguments) {}

  void add(size_t line, std::vector<Completion> completions) {
    waiting_.emplace(line, std::move(completions));
    for (; waiting_.contains(next_line_); ++next_line_)
      print(waiting_.extract(next_line_).mapped());
    flush_stdout();
  }

 private:
  void print(const std::vector<Completion>& completions) const {
    if (arguments_.has("jsonl")) {
      print_line(as_json(completions, arguments_.has("logprobs")));
      return;
    }
    for (const Completion& each : completions) {
      const std::string text = arguments_.has("prompt") ? each.text : one_line(each.text);
      print_line(isatty(STDOUT_FILENO) != 0 ? printable(text) : text);
    }
  }

  const Arguments& arguments_;
  std::map<size_t, std::vector<Completion>> waiting_;
  size_t next_line_ = 0;
};

// Submits lines of input, of which the first has this index.
using Generator = std::function<void(Engine& engine, std::span<const std::string> lines,
                                     size_t first, const CompletionSink& sink)>;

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
  return [&arguments, task, generator](Engine& engine, std::span<const std::string> lines,
                                       size_t first, const CompletionSink& sink) {
    for (size_t line = first; line < first + lines.size(); ++line) {
      const std::string& given = lines[line - first];
      const std::string text = reads_json(arguments) ? unquoted(given, line) : given;
      task->check_input(text, place_of(arguments, line));
      const auto report = [&](size_t /*line*/, const std::string& what) {
        report_on_input(arguments, place_of(arguments, line), what);
      };
      generator.submit(engine, {&text, 1}, line, report, sink);
    }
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
  const std::vector<Completion> blank(settings.decoding.hypotheses, {"", {.ended = true}});
  return [&arguments, generator, blank](Engine& engine, std::span<const std::string> lines,
                                        size_t first, const CompletionSink& sink) {
    for (size_t line = first; line < first + lines.size(); ++line) {
      const Json conversation = conversation_in(lines[line - first], line, arguments);
      if (conversation.is_null()) {
        sink(line, blank);
        continue;
      }
      const std::string place = place_of(arguments, line);
      std::string event;
      Example prompt;
      try {
        prompt =
            generator.prompt(conversation, line, [&](const std::string& what) { event = what; });
      } catch (const th::InputError& error) {
        refuse("{}: {}", place, error.what());
      }
      if (!event.empty()) report_on_input(arguments, place, event);
      generator.submit(engine, std::move(prompt), line, sink);
    }
  };
}

int generate(const Arguments& arguments) {
  const int64_t batch_size = arguments.integer("batch-size", 1).value_or(64);
  if (arguments.has("logprobs") && !arguments.has("jsonl")) refuse("--logprobs needs --jsonl");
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
  const Generator submit = arguments.has("chat") ? chat_generator(arguments, predictor, settings)
                                                 : text_generator(arguments, context, settings);
  context.load_weights(false);
  quantize_as_asked(arguments, context.predictor().model());

  Engine engine(predictor, batch_size);
  OrderedPrinter printer(arguments);
  const CompletionSink sink = std::bind_front(&OrderedPrinter::add, &printer);
  // More lines are read before the batch runs short of them.
  const auto take = [&](std::span<const std::string> lines, size_t first) {
    submit(engine, lines, first, sink);
    while (std::cmp_greater_equal(engine.waiting(), batch_size)) engine.step();
  };
  try {
    if (prompt) {
      take({&*prompt, 1}, 0);
    } else {
      for_each_batch_of_lines(batch_size, take, [&] { engine.run(); });
    }
  } catch (const th::InputError&) {
    engine.run();  // The lines that were taken before a bad one still get their answers.
    throw;
  }
  engine.run();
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
          {"early-stopping", nullptr, "End a beam search once WIDTH beams have finished"},
          {"n-best", "N", "Give N beams or samples for each input"},
          kTemperatureFlag,
          kTopKFlag,
          kTopPFlag,
          kSeedFlag,
          kRepetitionPenaltyFlag,
          kNoRepeatFlag,
          kQuantizeFlag,
          kTruncateFlag,
          {"stop", "TEXT", "End before this text; may be given several times", true},
          {"max-tokens", "N", "The most tokens to add; for open-ended text, 256 by default"},
          {"batch-size", "N", "Lines to decode at once (64)"},
          {"jsonl", nullptr, "Write JSON lines, and read JSON strings or {\"text\": ...}"},
          {"logprobs", nullptr, "Add the token ids and their log-probabilities to the JSON lines"},
          kCheckpointFlag,
          kSetFlag,
          kTrustFlag,
      },
      generate};
}

}  // namespace trainhost
