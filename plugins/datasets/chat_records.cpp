#include "datasets/chat_records.hpp"

#include <trainhost/reward.h>

#include "datasets/add_record.hpp"
#include "datasets/conversation.hpp"

namespace datasets {
namespace {

th_column chat_column(const char* name, const std::string& text) {
  return {name, TH_CHAT, text.data(), text.size()};
}

}  // namespace

void ChatRecords::add_conversation(const rows::Json& row, const rows::Json& named) const {
  std::optional<rows::Json> conversation = conversation_in(row, named, reader);
  if (!conversation) {
    sink.skip("no answer");
    return;
  }
  add({chat_column("messages", chat_text(*std::move(conversation)))});
}

void ChatRecords::add_preference(const rows::Json& row, const rows::Json& named) const {
  const std::optional<Preference> pair = preference_in(row, named, reader);
  if (!pair) {
    sink.skip("blank prompt or answer");
  } else if (pair->chosen == pair->rejected) {
    sink.skip("chosen equals rejected");
  } else if (is_chat) {
    add({chat_column("chosen", chat_text(pair->chosen)),
         chat_column("rejected", chat_text(pair->rejected))});
  } else {
    const rows::Names chosen = plain_texts(pair->chosen, 2);
    const rows::Names rejected = plain_texts(pair->rejected, 2);
    if (chosen[0] != rejected[0]) reader.fail("'chosen' and 'rejected' have different prompts");
    add({th::text_column("prompt", chosen[0]), th::text_column("chosen", chosen[1]),
         th::text_column("rejected", rejected[1])});
  }
}

void ChatRecords::add_prompt(const rows::Json& row, const rows::Json& named) const {
  const std::optional<Question> question = question_in(row, named, reader);
  if (!question) {
    sink.skip("blank prompt");
    return;
  }
  const rows::Json& last = question->conversation["messages"].back()["content"];
  const std::string request = last.is_string() ? last.get<std::string>() : last.dump();
  const std::string text =
      is_chat ? chat_text(question->conversation) : plain_texts(question->conversation, 1)[0];
  std::string references;
  for (const std::string& each : question->references) references += each + '\0';
  add({is_chat ? chat_column(TH_COLUMN_PROMPT, text) : th::text_column(TH_COLUMN_PROMPT, text),
       th::column("request", request),
       th::column(TH_COLUMN_REFERENCE, references.substr(0, references.find('\0'))),
       th::column(TH_COLUMN_REFERENCES, references), th::column(TH_COLUMN_ROW, row.dump())});
}

std::string ChatRecords::chat_text(rows::Json conversation) const {
  if (is_table) remove_null_members(conversation);
  return conversation.dump();
}

rows::Names ChatRecords::plain_texts(const rows::Json& conversation, size_t turns) const {
  const rows::Json& messages = conversation["messages"];
  if (messages.size() != turns || messages[0]["role"] != "user" || conversation.size() > 1) {
    reader.fail("the row has several turns, a system prompt or tools, which need chat = true");
  }
  rows::Names texts;
  for (const rows::Json& turn : messages) texts.push_back(turn["content"]);
  return texts;
}

void ChatRecords::add(const std::vector<th_column>& columns) const {
  add_record(sink, columns, [&] { return reader.place(); });
}

}  // namespace datasets
