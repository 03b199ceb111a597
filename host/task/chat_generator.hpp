#pragma once

#include "host/data/chat_encoder.hpp"
#include "host/task/text_generator.hpp"

namespace trainhost {

// Generates the assistant's next turn of conversations, through the model's chat template.
class ChatGenerator {
 public:
  using Warn = std::function<void(const std::string& what)>;
  using Stream = std::function<void(std::string_view more)>;

  // Refuses a model that has no chat template.
  ChatGenerator(const Predictor& predictor, TextGenerator::Settings settings);

  // Removes a conversation's first exchanges until it leaves room for a reply, or has only one
  // left. Returns whether it removed any.
  bool make_room(Json& conversation) const;
  // The random draws depend on `number`. A conversation that exceeds the context loses its start.
  Example prompt(Json conversation, size_t number, const Warn& warn) const;
  // The generator must live until the engine has run.
  void submit(Engine& engine, Example prompt, size_t index, CompletionSink sink) const;
  // Gives one reply to `stream` piece by piece as it is made, and returns it whole.
  std::string stream_reply(const Example& prompt, const Stream& stream) const;

 private:
  int32_t reply_length() const;
  // The longest prompt that leaves room for a reply.
  int32_t prompt_length() const;

  const Predictor& predictor_;
  TextGenerator::Settings settings_;
  ChatEncoder encoder_;
};

}  // namespace trainhost
