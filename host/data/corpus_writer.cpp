#include "host/data/corpus_writer.hpp"

#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"

namespace trainhost {
namespace {

constexpr size_t kBlockBytes = size_t{2} << 20U;
constexpr size_t kColumnOverhead = 128;
constexpr const char* kLossMask = ".loss_mask";

th::TokenSpan ids_in(const Column& column) {
  return {reinterpret_cast<const int32_t*>(column.bytes.data()),
          column.bytes.size() / sizeof(int32_t)};
}

}  // namespace

CorpusWriter::CorpusWriter(fs::path folder, const Vocabulary& vocabulary, Rules rules,
                           std::string title)
    : folder_(std::move(folder)),
      vocabulary_(vocabulary),
      rules_(std::move(rules)),
      title_(std::move(title)),
      begin_token_(vocabulary.find(TH_TOKEN_BEGIN)),
      unknown_token_(vocabulary.find(TH_TOKEN_UNKNOWN)) {}

void CorpusWriter::add(Record record, Boundaries boundaries) {
  for (size_t i = 0, given = record.size(); i < given; ++i) {
    if (record[i].dtype == TH_TEXT && rules_.keep_raw) {
      record.push_back({record[i].name + ".raw", TH_U8, record[i].bytes});
    }
    if (record[i].dtype == TH_CHAT) record.push_back({record[i].name + kLossMask, TH_U8});
  }
  if (outputs_.empty()) open_outputs(record);
  const auto is_same = [](const Column& column, const Output& output) {
    return column.name == output.name && column.dtype == output.given;
  };
  if (!std::ranges::equal(record, outputs_, is_same)) {
    fail("{}: its plugin gave records with different columns", title_);
  }
  for (const Column& column : record) block_bytes_ += column.bytes.size() + kColumnOverhead;
  block_.emplace_back(std::move(record), boundaries);
  if (block_bytes_ >= kBlockBytes) flush();
}

void CorpusWriter::open_outputs(const Record& first) {
  const th_dtype id_type = vocabulary_.size() <= 1 << 16 ? TH_U16 : TH_I32;
  for (const Column& column : first) {
    if (column.dtype == TH_CHAT)
      chat_encoder_.emplace(vocabulary_, vocabulary_.require_chat_template());
    const bool holds_tokens = column.dtype == TH_TEXT || column.dtype == TH_CHAT ||
                              (rules_.pretokenized && column.dtype == TH_I32 &&
                               column.name.find('.') == std::string::npos);
    const uint32_t text_flags = (rules_.targets.contains(column.name) ? TH_TEXT_TARGET : 0) |
                                (rules_.continued && !outputs_.empty() ? TH_TEXT_CONTINUES : 0);
    const fs::path stem = folder_ / std::to_string(outputs_.size());
    outputs_.push_back({column.name, column.dtype, holds_tokens ? id_type : column.dtype,
                        holds_tokens, text_flags, File::create(stem.string() + ".data"),
                        File::create(stem.string() + ".index")});
  }
}

void CorpusWriter::tokenize(Record& record, Boundaries boundaries) const {
  for (size_t i = 0; i < record.size(); ++i) {
    if (!outputs_[i].holds_tokens) continue;
    Column& column = record[i];
    const uint32_t flags = outputs_[i].text_flags | (boundaries.continues ? TH_TEXT_CONTINUES : 0);
    th::Tokens ids = column.dtype == TH_TEXT
                         ? vocabulary_.encode(th::text_of(column.view()), flags)
                         : th::Tokens(ids_in(column).begin(), ids_in(column).end());
    if (boundaries.starts_document && begin_token_ >= 0) ids.insert(ids.begin(), begin_token_);
    if (boundaries.ends_document) ids.push_back(vocabulary_.end_token());
    column = Column::copy_of(th::column(column.name.c_str(), ids));
  }
}

void CorpusWriter::encode_chats(Record& record) const {
  if (!chat_encoder_) return;
  for (Column& column : record) {
    if (column.dtype != TH_CHAT) continue;
    const auto [ids, loss_mask] =
        chat_encoder_->encode(parse_object<Json>(th::text_of(column.view())));
    std::ranges::find(record, column.name + kLossMask, &Column::name)
        ->bytes.assign(loss_mask.begin(), loss_mask.end());
    column = Column::copy_of(th::column(column.name.c_str(), ids));
  }
}

void CorpusWriter::append(const Record& record) {
  for (size_t i = 0; i < record.size(); ++i) {
    if (outputs_[i].holds_tokens && ids_in(record[i]).size() > rules_.max_length) {
      skip("longer than max_length");
      return;
    }
  }
  ++records_;
  for (size_t i = 0; i < record.size(); ++i) {
    Output& output = outputs_[i];
    output.count += record[i].view().count;
    output.unwritten_index.push_back(output.count);
    std::vector<char>& bytes = output.unwritten_data;
    if (!output.holds_tokens) {
      bytes.insert(bytes.end(), record[i].bytes.begin(), record[i].bytes.end());
      continue;
    }
    const size_t width = element_size(output.stored);
    for (const int32_t& id : ids_in(record[i])) {
      if (id < 0 || id >= vocabulary_.size()) {
        refuse("{} has the token id {}, beyond the vocabulary of {}", title_, id,
               vocabulary_.size());
      }
      unknown_tokens_ += id == unknown_token_ ? 1 : 0;
      static_assert(std::endian::native == std::endian::little);
      bytes.insert(bytes.end(), reinterpret_cast<const char*>(&id),
                   reinterpret_cast<const char*>(&id) + width);
    }
  }
}

void CorpusWriter::flush() {
  // Each thread stops at its first refusal, so the earliest of all is among them.
  std::vector<std::optional<std::string>> refusals(block_.size());
  parallel_for(std::ssize(block_), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      try {
        encode_chats(block_[i].first);
      } catch (const th::InputError& error) {
        refusals[i] = error.what();
        return;
      }
      tokenize(block_[i].first, block_[i].second);
    }
  });
  for (const std::optional<std::string>& refusal : refusals) {
    if (refusal) throw Refusal(flushed_, *refusal);
    ++flushed_;
  }
  for (const auto& [record, boundaries] : block_) append(record);
  block_.clear();
  block_bytes_ = 0;
  for (Output& output : outputs_) {
    output.data.write(output.unwritten_data.data(), output.unwritten_data.size());
    output.index.write(output.unwritten_index.data(),
                       output.unwritten_index.size() * sizeof(uint64_t));
    output.unwritten_data.clear();
    output.unwritten_index.clear();
  }
}

void CorpusWriter::finish(const Counters& skipped_by_dataset) {
  flush();
  for (const auto& [reason, count] : skipped_by_dataset) left_out_[reason] += count;
  if (records_ == 0) {
    refuse("{} has no usable record{}", title_,
           left_out_.empty() ? "" : ": " + describe(left_out_));
  }
  Json columns = Json::array();
  for (const Output& output : outputs_) {
    columns.push_back({{"name", output.name},
                       {"dtype", output.stored},
                       {"holds_tokens", output.holds_tokens},
                       {"count", output.count}});
  }
  File::create(folder_ / "corpus.json")
      .write(json_text({{"records", records_},
                        {"columns", columns},
                        {"left_out", left_out_},
                        {"unknown_tokens", unknown_tokens_}}));
}

}  // namespace trainhost
