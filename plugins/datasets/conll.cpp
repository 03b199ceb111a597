// Tagged sentences: a word and its tag on each line, and a blank line after each sentence.
#include <fmt/format.h>

#include <trainhost/dataset.hpp>

#include "datasets/line_reader.hpp"
#include "tokenizers/unicode.hpp"

namespace {

// Where there are tabs, only they separate columns.
std::vector<std::string_view> columns_of(std::string_view line) {
  const bool tabs = line.find('\t') != std::string_view::npos;
  auto columns = tabs ? unicode::split(line, '\t') : unicode::words(line);
  for (std::string_view& column : columns) column = unicode::trimmed(column);
  while (columns.back().empty()) columns.pop_back();
  return columns;
}

// Spaces separate the items, so one inside an item becomes a no-break space.
void append_item(std::string& items, std::string_view item) {
  if (!items.empty()) items += ' ';
  for (const char letter : item) {
    if (unicode::kAsciiSpace.find(letter) == std::string_view::npos) {
      items += letter;
    } else {
      items += "\u00A0";
    }
  }
}

class Conll {
 public:
  explicit Conll(const th::Host& host)
      : word_column_(host.get<size_t>("word_column")),
        tag_column_(host.find<size_t>("tag_column")),
        comments_(host.get<bool>("comments")) {
    if (tag_column_ == word_column_) {
      throw th::OptionError("tag_column", "must differ from word_column");
    }
  }

  void read(th::Files files, const th::RecordSink& sink) const {
    for (const th_file& file : files) read_file(file.path, sink);
  }

 private:
  void read_file(const char* path, const th::RecordSink& sink) const {
    std::string words;
    std::string tags;
    const auto finish_sentence = [&] {
      if (words.empty()) return;
      sink.add({th::text_column("text", words), th::column("text.words", words),
                th::column("text.tags", tags)});
      words.clear();
      tags.clear();
    };

    size_t width = 0;
    datasets::LineReader lines(path);
    while (const auto line = lines.next()) {
      if (unicode::trimmed(*line).empty()) {
        finish_sentence();
      } else if (line->starts_with("-DOCSTART-")) {
        finish_sentence();
        sink.skip("-DOCSTART- line");
      } else if (comments_ && words.empty() && line->starts_with('#')) {
        sink.skip("comment line");
      } else {
        const auto columns = columns_of(*line);
        if (width == 0) width = columns.size();
        const auto [word, tag] = word_and_tag(columns, width, lines);
        append_item(words, word);
        append_item(tags, tag);
        if (words.size() + tags.size() > datasets::kMaxRecordBytes) {
          lines.fail(fmt::format("the sentence is longer than the limit of {} MiB",
                                 datasets::kMaxRecordMebibytes));
        }
      }
    }
    finish_sentence();
  }

  std::pair<std::string_view, std::string_view> word_and_tag(
      const std::vector<std::string_view>& columns, size_t width,
      const datasets::LineReader& lines) const {
    const size_t tag_column = tag_column_.value_or(std::max(width, word_column_ + 1));
    if (columns.size() != width) {
      lines.fail(fmt::format("{} columns, but the file's first word has {}{}", columns.size(),
                             width, comments_ ? "" : "; if it has comments, set comments = true"));
    }
    for (const size_t column : {word_column_, tag_column}) {
      if (column > width || columns[column - 1].empty()) {
        lines.fail(fmt::format("column {}, the {}, is missing; tabs or spaces separate columns",
                               column, column == word_column_ ? "word" : "tag"));
      }
    }
    return {columns[word_column_ - 1], columns[tag_column - 1]};
  }

  size_t word_column_;
  std::optional<size_t> tag_column_;
  bool comments_;
};

}  // namespace

TH_EXPORT(th::dataset<Conll>({
    .name = "conll",
    .summary = "Tagged sentences in CoNLL's columns, one word on each line",
    .options =
        {
            th::option("word_column", TH_OPTION_INT, "1", "The words' column, counted from 1",
                       "[1, inf)"),
            th::option("tag_column", TH_OPTION_INT, nullptr,
                       "The tags' column, counted from 1; by default the last", "[1, inf)"),
            th::option("comments", TH_OPTION_BOOL, "false",
                       "Lines before a sentence that start with # are comments, not words"),
        },
}))
