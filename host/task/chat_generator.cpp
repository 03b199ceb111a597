#include "host/task/chat_generator.hpp"

#include <trainhost/random.h>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

ChatTemplate template_for_today(const Predictor& predictor) {
  if ((predictor.model().info().abilities & (TH_MODEL_CAUSAL | TH_MODEL_ENCODER_DECODER)) !=
      TH_MODEL_CAUSAL) {
    refuse("the {} cannot chat: that takes a decoder alone", predictor.model().plugin().title());
  }
  ChatTemplate found = predictor.vocabulary().require_chat_template();
  found.date = ChatTemplate::today();
  return found;
}

// Removes the first user turn and what answers it, unless there is no other.
bool forget_first_exchange(Json& messages) {
  const auto is_user = [](const Json& message) { return message["role"] == "user"; };
  const auto first = std::ranges::find_if(messages, is_user);
  if (first == messages.end()) return false;
  const auto second = std::find_if(first + 1, messages.end(), is_user);
  if (second == messages.end()) return false;
  messages.erase(first, second);
  return true;
}

// Bytes that are not UTF-8 become U+FFFD.
std::string valid_text(const Vocabulary& vocabulary, th::TokenSpan tokens) {
  return Json::parse(json_text(vocabulary.decode(tokens)));
}

// Without a last character whose bytes may not all be there yet.
std::string_view whole_characters(std::string_view text) {
  constexpr std::string_view kReplacement = "\uFFFD";
  while (text.ends_with(kReplacement)) text.remove_suffix(kReplacement.size());
  return text;
}

}  // namespace

ChatGenerator::ChatGenerator(const Predictor& predictor, TextGenerator::Settings settings)
    : predictor_(predictor),
      settings_(std::move(settings)),
      encoder_(predictor.vocabulary(), template_for_today(predictor)) {
  for (const int32_t token : encoder_.end_tokens()) settings_.config.add_end_token(token);
}

int32_t ChatGenerator::reply_length() const {
  return settings_.max_tokens > 0 ? settings_.max_tokens : TextGenerator::kDefaultLength;
}

int32_t ChatGenerator::prompt_length() const {
  const int32_t context = predictor_.model().info().context;
  return context - std::min(reply_length(), context / 4);
}

bool ChatGenerator::make_room(Json& conversation) const {
  bool has_removed = false;
  while (std::ssize(encoder_.prompt(conversation)) > prompt_length() &&
         forget_first_exchange(conversation["messages"])) {
    has_removed = true;
  }
  return has_removed;
}

Example ChatGenerator::prompt(Json conversation, size_t number, const Warn& warn) const {
  const int32_t context = predictor_.model().info().context;
  th::Tokens tokens = encoder_.prompt(conversation);
  if (std::ssize(tokens) > context) {
    warn(kCutToContext);
    if (make_room(conversation)) tokens = encoder_.prompt(conversation);
  }
  if (std::ssize(tokens) > context) tokens.erase(tokens.begin(), tokens.end() - prompt_length());
  if (tokens.empty()) refuse("the chat template gives no text");

  Example prompt = plain_prompt(predictor_, std::move(tokens), th_random(settings_.key, number));
  apply_length_limit(settings_.config, prompt);
  if (settings_.max_tokens > 0 || prompt.max_tokens == 0) prompt.max_tokens = reply_length();
  return prompt;
}

void ChatGenerator::submit(Engine& engine, Example prompt, size_t index,
                           CompletionSink sink) const {
  const Vocabulary& vocabulary = predictor_.vocabulary();
  const auto on_done = [this, &vocabulary, index, sink = std::move(sink)](const Hypotheses& found) {
    std::vector<Completion> replies;
    for (const th::Hypothesis& each : found) {
      replies.push_back({settings_.stops.cut(vocabulary.decode(each.tokens)), each});
    }
    sink(index, std::move(replies));
  };
  engine.submit({std::move(prompt), settings_.decoding, &settings_.config,
                 settings_.stops.condition(vocabulary), on_done});
}

std::string ChatGenerator::stream_reply(const Example& prompt, const Stream& stream) const {
  const Vocabulary& vocabulary = predictor_.vocabulary();
  std::string shown;
  const auto show = [&](std::string_view text) {
    if (text.size() <= shown.size() || !text.starts_with(shown)) return;
    stream(text.substr(shown.size()));
    shown = text;
  };
  const StopCondition watch = [&](th::TokenSpan generated) {
    show(whole_characters(valid_text(vocabulary, generated)));
    return false;
  };
  std::string reply;
  Engine engine(predictor_);
  engine.submit(
      {prompt, settings_.decoding, &settings_.config, watch,
       [&](const Hypotheses& found) { reply = valid_text(vocabulary, found[0].tokens); }});
  engine.run();
  show(reply);
  return reply;
}

}  // namespace trainhost
