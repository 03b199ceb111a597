// Makes the records of rows that hold conversations, preferences or prompts.
#pragma once

#include <trainhost/dataset.hpp>

#include "common/rows/reader.hpp"

namespace datasets {

// It lives for one file, and borrows its members.
struct ChatRecords {
  const th::RecordSink& sink;
  const rows::Reader& reader;
  // Whether the file is a table, whose nested objects are padded with nulls.
  bool is_table;
  // If not, a prompt and its answers are plain text, which no chat template renders.
  bool is_chat;

  // `named` has the parts that the config names.

  // The column "messages".
  void add_conversation(const rows::Json& row, const rows::Json& named) const;
  // The columns "chosen" and "rejected", after "prompt" if they are plain text.
  void add_preference(const rows::Json& row, const rows::Json& named) const;
  // The column "prompt"; and as bytes "request", its last turn's text, and those of reward.h.
  void add_prompt(const rows::Json& row, const rows::Json& named) const;

 private:
  std::string chat_text(rows::Json conversation) const;
  // The texts of a conversation that must be one request, and `turns` - 1 answers.
  rows::Names plain_texts(const rows::Json& conversation, size_t turns) const;
  void add(const std::vector<th_column>& columns) const;
};

}  // namespace datasets
