#pragma once

#include <set>

#include "host/data/chat_encoder.hpp"

namespace trainhost {

// Tokenises records a block at a time on all threads, and writes a folder of the token cache.
class CorpusWriter {
 public:
  struct Rules {
    // Whether columns of integers that belong to no other column are token ids already.
    bool pretokenized = false;
    // Whether to keep each text as it was too, as the column NAME.raw.
    bool keep_raw = false;
    size_t max_length = SIZE_MAX;
    // Whether the columns of text after the first go on from it.
    bool continued = false;
    // The columns to encode with TH_TEXT_TARGET.
    std::set<std::string> targets{};
  };

  // How a record joins its neighbours in a stream.
  struct Boundaries {
    bool starts_document = false;
    bool continues = false;
    bool ends_document = false;
  };

  // A conversation that cannot be encoded. `record` counts the calls of `add`, from 0.
  struct Refusal : th::InputError {
    Refusal(uint64_t index, const std::string& cause) : InputError(cause), record(index) {}
    uint64_t record;
  };

  CorpusWriter(fs::path folder, const Vocabulary& vocabulary, Rules rules, std::string title);

  void add(Record record, Boundaries boundaries);
  void skip(const std::string& reason) { ++left_out_[reason]; }
  // Refuses a corpus with no record left.
  void finish(const Counters& skipped_by_dataset);

 private:
  struct Output {
    std::string name;
    th_dtype given;
    th_dtype stored;
    bool holds_tokens;
    uint32_t text_flags;
    File data;
    File index;
    uint64_t count = 0;
    std::vector<char> unwritten_data{};
    std::vector<uint64_t> unwritten_index{0};
  };

  void open_outputs(const Record& first);
  void tokenize(Record& record, Boundaries boundaries) const;
  void encode_chats(Record& record) const;
  void append(const Record& record);
  void flush();

  fs::path folder_;
  const Vocabulary& vocabulary_;
  Rules rules_;
  std::string title_;
  int32_t begin_token_;
  int32_t unknown_token_;
  std::optional<ChatEncoder> chat_encoder_;
  std::vector<Output> outputs_;
  std::vector<std::pair<Record, Boundaries>> block_;
  size_t block_bytes_ = 0;
  uint64_t flushed_ = 0;
  uint64_t records_ = 0;
  uint64_t unknown_tokens_ = 0;
  Counters left_out_;
};

}  // namespace trainhost
