// Tagged sentences: a word and its tag on each line, and a blank line after each sentence.
#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <set>
#include <textio/names.hpp>
#include <trainhost/limits.hpp>

#include "common/text_file.hpp"
#include "common/unicode.hpp"
#include "datasets/add_record.hpp"

namespace {

// Where there are tabs, only they separate columns.
std::vector<std::string_view> columns_of(std::string_view line) {
  const bool tabs = line.find('\t') != std::string_view::npos;
  auto columns = tabs ? unicode::split(line, '\t') : unicode::words(line);
  for (std::string_view& column : columns) column = unicode::trimmed(column);
  while (columns.back().empty()) columns.pop_back();
  return columns;
}

// A spreadsheet writes the words , and " as "," and """".
std::string unquoted(std::string_view cell) {
  if (cell.size() < 3 || !cell.starts_with('"') || !cell.ends_with('"')) return std::string(cell);
  const std::string_view inner = cell.substr(1, cell.size() - 2);
  const std::string text = boost::replace_all_copy(std::string(inner), R"("")", R"(")");
  const bool needs_quotes = text != inner || inner.find_first_of(",;") != std::string_view::npos;
  return needs_quotes ? text : std::string(cell);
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

// Whether the first word has ten columns, of which the first is its number.
bool is_conllu(const char* path) {
  textio::LineReader lines = common::open_lines(path);
  while (const auto line = lines.next()) {
    if (unicode::trimmed(*line).empty() || line->starts_with('#')) continue;
    const auto columns = columns_of(*line);
    return columns.size() == 10 &&
           (columns[0] == "1" || columns[0] == "0.1" || columns[0].starts_with("1-"));
  }
  return false;
}

bool is_header(std::string_view word, std::string_view tag) {
  static const std::set<std::string> kWords{"form", "text", "token", "tokens", "word", "words"};
  static const std::set<std::string> kTags{"class", "entity",  "iob",     "label",    "labels",
                                           "ner",   "ner tag", "ner_tag", "ner_tags", "pos",
                                           "tag",   "tags",    "upos"};
  return kWords.contains(textio::fold_case(word)) && kTags.contains(textio::fold_case(tag));
}

struct Settings {
  size_t word_column;
  std::optional<size_t> tag_column;
  bool comments;
  bool detects;
};

// Reads one file.
class SentenceReader {
 public:
  SentenceReader(const char* path, const Settings& settings, const th::RecordSink& sink)
      : lines_(common::open_lines(path)),
        is_conllu_(settings.detects && is_conllu(path)),
        settings_(settings),
        sink_(sink) {
    if (!is_conllu_) return;
    constexpr size_t kForm = 2;
    constexpr size_t kUpos = 4;
    settings_ = {std::max(settings.word_column, kForm), settings.tag_column.value_or(kUpos), true,
                 true};
  }

  void read() {
    while (const auto line = lines_.next()) {
      if (unicode::trimmed(*line).empty()) {
        finish_sentence();
      } else if (line->starts_with("-DOCSTART-")) {
        finish_sentence();
        sink_.skip("-DOCSTART- line");
      } else if (settings_.comments && words_.empty() && line->starts_with('#')) {
        sink_.skip("comment line");
      } else {
        add_word(columns_of(*line));
      }
    }
    finish_sentence();
    if (settings_.detects && sentences_ > 0 && !has_tags_) {
      throw th::InputError(lines_.name() + ": every tag is _, which is none; set tag_column");
    }
  }

 private:
  void add_word(const std::vector<std::string_view>& columns) {
    const bool is_first = width_ == 0;
    if (is_first) width_ = columns.size();
    const auto [word, tag] = word_and_tag(columns);
    if (settings_.detects && is_first && is_header(word, tag)) {
      sink_.skip("header line");
    } else if (is_conllu_ && columns[0].find('-') != std::string_view::npos) {
      sink_.skip("multiword range");
    } else if (is_conllu_ && columns[0].find('.') != std::string_view::npos) {
      sink_.skip("empty node");
    } else {
      last_line_ = lines_.number();
      if (words_.empty()) first_line_ = last_line_;
      append_item(words_, settings_.detects ? unquoted(word) : word);
      append_item(tags_, settings_.detects ? unquoted(tag) : tag);
      has_tags_ |= tag != "_";
      if (words_.size() + tags_.size() > th::kMaxTextBytes) {
        lines_.fail("the sentence " + th::too_long());
      }
    }
  }

  std::pair<std::string_view, std::string_view> word_and_tag(
      const std::vector<std::string_view>& columns) const {
    const size_t word_column = settings_.word_column;
    const size_t tag_column = settings_.tag_column.value_or(std::max(width_, word_column + 1));
    if (columns.size() != width_) {
      lines_.fail(
          fmt::format("{} columns, but the file's first word has {}{}", columns.size(), width_,
                      settings_.comments ? "" : "; if it has comments, set comments = true"));
    }
    for (const size_t column : {word_column, tag_column}) {
      if (column > width_ || columns[column - 1].empty()) {
        lines_.fail(fmt::format("column {}, the {}, is missing; tabs or spaces separate columns",
                                column, column == word_column ? "word" : "tag"));
      }
    }
    return {columns[word_column - 1], columns[tag_column - 1]};
  }

  bool words_are_numbering() const {
    const std::vector<std::string_view> words = unicode::words(words_);
    const auto first = unicode::integer<size_t>(words.front());
    if (!settings_.detects || width_ < 3 || !first || *first > 1) return false;
    for (size_t i = 1; i < words.size(); ++i) {
      if (unicode::integer<size_t>(words[i]) != *first + i) return false;
    }
    return true;
  }

  void finish_sentence() {
    if (words_.empty()) return;
    const auto place = [&] {
      return datasets::place_of_lines(lines_.name(), first_line_, last_line_);
    };
    ++sentences_;
    const bool has_several_words = words_.find(' ') != std::string::npos;
    if (has_several_words && !std::exchange(is_numbering_checked_, true) && words_are_numbering()) {
      throw th::InputError(
          fmt::format("{}: column {} numbers the words; set word_column and "
                      "tag_column",
                      place(), settings_.word_column));
    }
    datasets::add_record(sink_,
                         {th::text_column("text", words_), th::column("text.words", words_),
                          th::column("text.tags", tags_)},
                         place);
    words_.clear();
    tags_.clear();
  }

  textio::LineReader lines_;
  bool is_conllu_;
  Settings settings_;
  const th::RecordSink& sink_;
  size_t width_ = 0;
  size_t sentences_ = 0;
  bool has_tags_ = false;
  bool is_numbering_checked_ = false;
  // The sentence that is being read.
  std::string words_;
  std::string tags_;
  size_t first_line_ = 0;
  size_t last_line_ = 0;
};

class Conll {
 public:
  static constexpr const char* kEndings = ".conll .conllu .iob .iob2 .bio";

  explicit Conll(const th::Host& host)
      : settings_{host.get<size_t>("word_column"), host.find<size_t>("tag_column"),
                  host.get<bool>("comments"), host.get<bool>("detect")} {
    if (settings_.tag_column == settings_.word_column) {
      throw th::OptionError("tag_column", "must differ from word_column");
    }
  }

  void read(th::Files files, const th::RecordSink& sink) const {
    for (const th_file& file : files) SentenceReader(file.path, settings_, sink).read();
  }

 private:
  Settings settings_;
};

}  // namespace

TH_EXPORT(th::dataset<Conll>({
    .name = "conll",
    .summary = "Tagged sentences in CoNLL's or CoNLL-U's columns, one word on each line",
    .options =
        {
            th::option("word_column", TH_OPTION_INT, "1",
                       "The words' column, counted from 1; in CoNLL-U 1 stands for FORM",
                       "[1, 1000]"),
            th::option("tag_column", TH_OPTION_INT, nullptr,
                       "The tags' column, counted from 1; by default the last, or CoNLL-U's UPOS",
                       "[1, 1000]"),
            th::option(
                "comments", TH_OPTION_BOOL, "false",
                "Lines before a sentence that start with # are comments, as always in CoNLL-U"),
            th::option("detect", TH_OPTION_BOOL, "true",
                       "Recognise CoNLL-U, a header and quotes; if false, only the options say "
                       "what is there",
                       nullptr, TH_OPTION_MUTABLE),
        },
}))
