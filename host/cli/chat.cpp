// trainhost chat
#include <unistd.h>

#include "host/cli/experiment_loader.hpp"
#include "host/cli/generation_flags.hpp"
#include "host/cli/lines.hpp"
#include "host/support/messages.hpp"
#include "host/support/streams.hpp"
#include "host/support/text.hpp"
#include "host/task/chat_generator.hpp"

namespace trainhost {
namespace {

constexpr int32_t kDefaultReplyLength = 1024;

void show(std::string_view text) {
  fmt::print("{}", isatty(STDOUT_FILENO) != 0 ? printable(text) : std::string(text));
  flush_stdout();
}

Json new_conversation(const Arguments& arguments) {
  Json messages = Json::array();
  if (const auto system = arguments.text("system")) {
    messages.push_back({{"role", "system"}, {"content", *system}});
  }
  return {{"messages", messages}};
}

int chat(const Arguments& arguments) {
  ExperimentLoader loaded(arguments, true);
  Datasets& data = loaded.resolve_for_inference();
  ModelContext context(loaded.experiment(), data, loaded.source());
  TextGenerator::Settings settings =
      generation_settings(arguments, context.predictor().generation(), loaded.config().run.seed);
  settings.decoding.beam = 1;  // The best beam is not known before the end.
  if (settings.max_tokens == 0) settings.max_tokens = kDefaultReplyLength;
  const ChatGenerator generator(context.predictor(), settings);
  context.load_weights(false);
  quantize_as_asked(arguments, context.predictor().model());

  const bool is_interactive = isatty(STDIN_FILENO) != 0;
  const auto ask = [&] {
    if (is_interactive) fmt::print(stderr, "\n> ");
  };
  if (is_interactive) note("Type a message. /clear starts a new conversation, and Ctrl-D ends.");
  Json conversation = new_conversation(arguments);
  ask();
  for_each_batch_of_lines(1, [&](std::span<const std::string> line, size_t index) {
    if (line[0] == "/clear") {
      conversation = new_conversation(arguments);
    } else if (!is_blank(line[0])) {
      Json longer = conversation;
      longer["messages"].push_back({{"role", "user"}, {"content", line[0]}});
      const bool forgets = generator.make_room(longer);
      Example prompt;
      try {
        prompt = generator.prompt(
            longer, index, std::bind_front(report_on_input, std::cref(arguments), "the message"));
      } catch (const th::InputError& error) {
        // A person keeps the conversation, and can try again.
        if (!is_interactive) throw;
        warn("{}", error.what());
        ask();
        return;
      }
      if (forgets) note("note: the context is full, so the model forgets the oldest turns");
      conversation = std::move(longer);
      conversation["messages"].push_back(
          {{"role", "assistant"}, {"content", generator.stream_reply(prompt, show)}});
      show("\n");
    }
    ask();
  });
  return 0;
}

}  // namespace

Command chat_command() {
  return {"chat",
          "RUN",
          "Holds a conversation in the terminal",
          {kSystemFlag,
           kTemperatureFlag,
           kTopKFlag,
           kTopPFlag,
           kSeedFlag,
           kRepetitionPenaltyFlag,
           kNoRepeatFlag,
           kQuantizeFlag,
           kTruncateFlag,
           {"max-tokens", "N", "The most tokens in a reply (1024)"},
           kCheckpointFlag,
           kSetFlag,
           kTrustFlag},
          chat};
}

}  // namespace trainhost
