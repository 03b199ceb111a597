// Turns a conversation into tokens by a chat template, and finds the assistant's turns in them.
#pragma once

#include <jinja/template.hpp>

#include "host/data/vocabulary.hpp"

namespace trainhost {

// A conversation is a JSON object, as dataset.h describes for TH_CHAT. One that is malformed, or
// that the template refuses, gives a th::InputError. Any thread may call the const functions.
class ChatEncoder {
 public:
  struct Encoded {
    th::Tokens ids;
    std::vector<uint8_t> loss_mask;
  };

  ChatEncoder(const Vocabulary& vocabulary, const ChatTemplate& chat_template);

  Encoded encode(const Json& conversation) const;
  // The conversation and the opening of a reply.
  th::Tokens prompt(const Json& conversation) const;
  // The tokens that end an assistant's turn, the template's usual one first.
  const th::Tokens& end_tokens() const { return end_tokens_; }

 private:
  struct Rendering;

  jinja::Text render(const Json& conversation, size_t turns, bool opens_reply) const;
  void check_nothing_is_lost(const Json& conversation, const jinja::Text& text) const;
  // Of the first `size` bytes. Only the template's own text gives special tokens.
  th::Tokens tokenize(const jinja::Text& text, size_t size) const;
  // How many of the rendering's tokens lie wholly before this byte.
  size_t tokens_before(const Rendering& whole, size_t byte) const;
  size_t start_of_answer(const Json& conversation, size_t turn, const Rendering& whole) const;
  // Adds an end token to the last turn if the template has none there.
  size_t end_of_answer(const Json& conversation, size_t turn, Rendering& whole) const;
  void find_end_tokens();

  const Vocabulary& vocabulary_;
  jinja::Template template_;
  Json variables_;
  std::tm date_{};
  th::Tokens end_tokens_;
};

}  // namespace trainhost
