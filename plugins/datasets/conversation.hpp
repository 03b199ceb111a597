// Rows of chats in the forms that people keep them in, as transformers' messages.
#pragma once

#include "common/rows/reader.hpp"

namespace datasets {

// Whether a column of this name is a part of a conversation, as "prompt" is.
bool is_conversation_part(const std::string& column);

// The conversation, as a column of TH_CHAT has it, or nothing if it has no answer to learn. `named`
// has the parts that the config names, which take the place of the row's own.
std::optional<rows::Json> conversation_in(const rows::Json& row, const rows::Json& named,
                                          const textio::Position& position);

// A prompt with a better answer and a worse one, as two conversations that train only those
// answers.
struct Preference {
  rows::Json chosen, rejected;
};

// Nothing if the prompt or an answer is blank.
std::optional<Preference> preference_in(const rows::Json& row, const rows::Json& named,
                                        const textio::Position& position);

// A conversation that awaits its answer.
struct Question {
  rows::Json conversation;
  // The right answers, of which a row may list several, or none.
  rows::Names references;
};

// Nothing if the prompt is blank.
std::optional<Question> question_in(const rows::Json& row, const rows::Json& named,
                                    const textio::Position& position);

// In a table, the objects of a column all have the same keys, so each tool call has the arguments
// of all the others as nulls.
void remove_null_members(rows::Json& value);

}  // namespace datasets
