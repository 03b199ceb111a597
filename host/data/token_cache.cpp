#include "host/data/token_cache.hpp"

#include <trainhost/task.h>

#include "host/data/corpus_writer.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

// Joins a document's lines again, in chunks that are long enough for the tokenizer to see the text
// as it is, and short enough to share among threads.
class StreamWriter {
 public:
  explicit StreamWriter(CorpusWriter& writer) : writer_(writer) {}

  void add(const th_column& column, const th_column* loss_mask, uint32_t flags) {
    name_ = column.name;
    if (column.dtype != TH_TEXT) {
      Record record{Column::copy_of(column)};
      if (loss_mask != nullptr) record.push_back(Column::copy_of(*loss_mask));
      writer_.add(std::move(record), {.ends_document = true});
      return;
    }
    if ((flags & TH_RECORD_NEXT_LINE) == 0) end_document();
    if (text_.size() >= kChunkBytes && text_.back() != '\n') write(chunk_size(), false);
    if (in_document_) text_ += '\n';
    text_ += th::text_of(column);
    in_document_ = true;
  }

  void end_document() {
    if (!in_document_) return;
    if (continues_ || !is_blank(text_)) {
      write(text_.size(), true);
    } else {
      writer_.skip("blank");
    }
    text_.clear();
    in_document_ = continues_ = false;
  }

 private:
  static constexpr size_t kChunkBytes = 8192;

  // Tokens may span a line's end, as ".\n" does, but hardly the space between two words.
  size_t chunk_size() const {
    const auto is_letter = [&](size_t at) { return std::isalpha(text_[at] & 0xFF) != 0; };
    for (size_t at = text_.size() - 2; at > kChunkBytes / 2; --at) {
      if (text_[at] == ' ' && is_letter(at - 1) && is_letter(at + 1)) return at;
    }
    return text_.size();
  }

  void write(size_t size, bool ends_document) {
    writer_.add(
        {Column::copy_of(th::text_column(name_.c_str(), std::string_view(text_).substr(0, size)))},
        {.starts_document = !continues_, .continues = continues_, .ends_document = ends_document});
    text_.erase(0, size);
    continues_ = true;
  }

  CorpusWriter& writer_;
  std::string name_;
  std::string text_;
  bool in_document_ = false;
  bool continues_ = false;
};

void check_text(const th_column& column, const Vocabulary& vocabulary) {
  try {
    if (column.dtype == TH_TEXT) vocabulary.check(th::text_of(column));
  } catch (const th::InputError& error) {
    throw RecordError(error.what());
  }
}

Json description_of(const fs::path& folder) {
  return Json::parse(read_file(folder / "corpus.json"));
}

// A number that is too large to be an id comes out as -1.
template <class Stored>
void read_converted(const File& file, uint64_t byte_offset, std::span<int32_t> ids) {
  std::vector<Stored> stored(ids.size());
  file.read(byte_offset, stored.data(), stored.size() * sizeof(Stored));
  std::ranges::transform(stored, ids.begin(), [](Stored id) {
    return std::in_range<int32_t>(id) ? static_cast<int32_t>(id) : -1;
  });
}

}  // namespace

void read_ids(const File& file, uint64_t byte_offset, th_dtype dtype, std::span<int32_t> ids) {
  if (dtype == TH_U8) {
    read_converted<uint8_t>(file, byte_offset, ids);
  } else if (dtype == TH_U16) {
    read_converted<uint16_t>(file, byte_offset, ids);
  } else if (dtype == TH_I64) {
    read_converted<int64_t>(file, byte_offset, ids);
  } else {
    file.read(byte_offset, ids.data(), ids.size_bytes());
  }
}

Json TokenCache::key(const char* form, const Dataset& dataset, const Part& part) const {
  return {form, dataset.key(part), vocabulary_.key(),
          dataset.is_tokenized() ? vocabulary_.size() : 0, target_columns(dataset, part)};
}

std::set<std::string> TokenCache::target_columns(const Dataset& dataset, const Part& part) const {
  if (dataset.is_aligned()) {
    std::set<std::string> columns;
    for (const std::string& language : targets_) {
      if (const auto column = dataset.column_for(part, language)) columns.insert(*column);
    }
    return columns;
  }
  if (targets_.contains(part.language)) return {TH_COLUMN_TEXT};
  return {};
}

fs::path TokenCache::records(const Dataset& dataset, const Part& part) const {
  const bool training = part.split == "train";
  const CorpusWriter::Rules rules{
      .pretokenized = dataset.is_tokenized(),
      .keep_raw = !training,
      .max_length = training ? std::optional<size_t>(dataset.config().max_length).value_or(SIZE_MAX)
                             : SIZE_MAX,
      .continued = dataset.is_continued(),
      .targets = target_columns(dataset, part)};
  // A pair with a blank side still counts in a score; a blank line of plain text is no example.
  const auto is_left_out = [&](const th_record& record) {
    return has_blank_text(record) && (training || !dataset.is_aligned());
  };
  const auto fill = [&](const fs::path& draft) {
    CorpusWriter writer(draft, vocabulary_, rules, dataset.title(part));
    writer.finish(dataset.read(part, [&](const th_record& record, uint32_t /*flags*/) {
      if (is_left_out(record)) {
        writer.skip("blank");
        return;
      }
      for (const th_column& column : std::span(record.columns, record.column_count)) {
        check_text(column, vocabulary_);
      }
      writer.add(copy_of(record), {});
    }));
  };
  const std::optional<ChatTemplate>& chat = vocabulary_.chat_template();
  fs::path folder;
  try {
    folder = cache_.folder(
        {key("records", dataset, part), rules.max_length, chat ? chat->key(vocabulary_) : Json()},
        fill);
  } catch (const CorpusWriter::Refusal& refusal) {
    // Records are encoded in blocks, so the plugin must reach this one again to name its line.
    dataset.read(part,
                 [&, index = uint64_t{0}](const th_record& record, uint32_t /*flags*/) mutable {
                   if (!is_left_out(record) && index++ == refusal.record)
                     throw RecordError(refusal.what());
                 });
    throw;
  }
  report(dataset, part, folder);
  return folder;
}

std::vector<Dataset::TokenRun> TokenCache::stream(const Dataset& dataset, const Part& part,
                                                  const std::string& column) const {
  if (auto runs = dataset.locate(part)) {
    check_ids(dataset, part, *runs);
    return *std::move(runs);
  }
  const auto fill = [&](const fs::path& draft) {
    CorpusWriter writer(
        draft, vocabulary_,
        {.pretokenized = dataset.is_tokenized(), .targets = target_columns(dataset, part)},
        dataset.title(part));
    StreamWriter joiner(writer);
    const Counters skipped = dataset.read(part, [&](const th_record& record, uint32_t flags) {
      const th_column* found = th_column_named(&record, column.c_str());
      if (found == nullptr) {
        refuse(
            "{} has no column '{}' to take windows from, only {}. Set the task's packing, "
            "for example to 'completions' for prompts with their completions.",
            dataset.title(part), column, fmt::join(dataset.columns(part), ", "));
      }
      check_text(*found, vocabulary_);
      joiner.add(*found, th_column_named(&record, TH_COLUMN_LOSS_MASK), flags);
    });
    joiner.end_document();
    writer.finish(skipped);
  };
  const fs::path folder = cache_.folder({key("stream", dataset, part), column}, fill);
  report(dataset, part, folder);
  const Json columns = description_of(folder).at("columns");
  return {{folder / "0.data", 0, columns.at(0).at("count"), columns.at(0).at("dtype"),
           columns.size() > 1 ? folder / "1.data" : fs::path()}};
}

void TokenCache::report(const Dataset& dataset, const Part& part, const fs::path& folder) const {
  if (!reported_.insert(folder).second) return;
  const Json corpus = description_of(folder);
  if (const Counters left_out = corpus.at("left_out"); !left_out.empty()) {
    note("{}: left out {}", dataset.title(part), describe(left_out));
  }
  if (const int64_t unknown = corpus.at("unknown_tokens"); unknown > 0) {
    warn("{} has {} tokens that the tokenizer does not know", dataset.title(part),
         with_commas(unknown));
  }
}

void TokenCache::check_ids(const Dataset& dataset, const Part& part,
                           std::span<const Dataset::TokenRun> runs) const {
  constexpr uint64_t kBlock = 1U << 18U;
  cache_.value(key("checked", dataset, part), [&] {
    th::Tokens ids;
    for (const Dataset::TokenRun& run : runs) {
      const File file = File::open(run.path);
      for (uint64_t start = 0; start < run.count; start += kBlock) {
        ids.resize(std::min(kBlock, run.count - start));
        const uint64_t offset = run.byte_offset + start * element_size(run.dtype);
        read_ids(file, offset, run.dtype, ids);
        const int32_t size = vocabulary_.size();
        const auto bad =
            std::ranges::find_if(ids, [&](int32_t id) { return id < 0 || id >= size; });
        if (bad == ids.end()) continue;
        refuse(
            "{} has the token id {} at byte {}, beyond the vocabulary of {}. Check its dtype and "
            "tokenizer.",
            run.path, static_cast<uint32_t>(*bad),
            offset + (bad - ids.begin()) * element_size(run.dtype), size);
      }
    }
    return true;
  });
}

}  // namespace trainhost
