#include "common/rows/cells.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <trainhost/limits.hpp>

#include "common/text_file.hpp"
#include "common/unicode.hpp"

namespace rows {
namespace {

// How many lines after a TSV file's first quoted field are examined to detect its quoting.
constexpr size_t kLookaheadLines = 1000;

bool contains(std::string_view text, char letter) {
  return text.find(letter) != std::string_view::npos;
}

bool is_in_quotes(std::string_view cell) {
  return cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"');
}

bool has_doubled_quotes(std::string_view cell) {
  return is_in_quotes(cell) && cell.substr(1, cell.size() - 2).find("\"\"") != std::string::npos;
}

// Whether the lines of a row would each have `width` cells if its quotes were text.
bool fits_unquoted(const Cells& cells, char delimiter, size_t width) {
  const std::string text = fmt::to_string(fmt::join(cells, std::string_view(&delimiter, 1)));
  return std::ranges::all_of(unicode::split(text, '\n'), [&](std::string_view line) {
    return std::cmp_equal(std::ranges::count(line, delimiter) + 1, width);
  });
}

}  // namespace

size_t count_filled(std::span<const std::string> cells) {
  return std::ranges::count_if(
      cells, [](const std::string& cell) { return !unicode::trimmed(cell).empty(); });
}

CellReader::CellReader(const std::string& path, Format format, char delimiter,
                       std::optional<bool> quoted)
    : lines_(common::open_lines(path)),
      is_csv_(format == Format::kCsv),
      delimiter_(delimiter),
      quotes_(is_csv_ ? Quotes::kStrict : Quotes::kUndecided) {
  if (quoted) quotes_ = *quoted ? Quotes::kLenient : Quotes::kText;
}

std::string CellReader::place() const { return fmt::format("{}:{}", lines_.name(), row_line_); }

std::optional<Cells> CellReader::next() {
  if (!start_row()) return std::nullopt;
  Cells cells = split_row();
  if (quotes_ == Quotes::kProbablyText &&
      (std::ranges::any_of(cells, has_doubled_quotes) ||
       (row_line_ == 1 && std::ranges::all_of(cells, is_in_quotes)))) {
    fail_as_ambiguous();
  }
  return cells;
}

bool CellReader::start_row() {
  if (rest_.empty()) {
    std::optional<std::string_view> line = lines_.next();
    // A first line such as "sep=;" tells Excel the delimiter, and is not data.
    if (line && lines_.number() == 1 && line->size() == 5 && line->starts_with("sep=")) {
      line = lines_.next();
    }
    if (!line) return false;
    rest_ = *line;
  }
  row_line_ = lines_.number();
  return true;
}

Cells CellReader::split_row() {
  enum { kStart, kPlain, kClosed } state = kStart;
  Cells cells(1);
  enclosed_.assign(1, false);
  size_t bytes = 0;
  while (!rest_.empty()) {
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    // Excel for Mac ends rows with CR, and breaks lines within a cell with LF.
    if (letter == '\r' && is_csv_) break;
    if (letter == delimiter_) {
      bytes += cells.back().size() + sizeof(std::string);
      if (bytes > th::kMaxTextBytes) fail("the row " + th::too_long());
      cells.emplace_back();
      enclosed_.push_back(false);
      state = kStart;
    } else if (state == kStart && letter == '"' && opens_field()) {
      cells.back().clear();
      continue_field(cells.back());
      enclosed_.back() = true;
      state = kClosed;
    } else if (state == kStart && letter == ' ' && is_csv_) {
      if (!skips_spaces_) cells.back() += letter;
    } else if (state != kClosed || quotes_ == Quotes::kLenient) {
      cells.back() += letter;
      state = kPlain;
    } else if (letter != ' ' || !is_csv_) {
      fail(
          "text follows a field's closing quote; double each quote inside a field, or set "
          "quoted = false if quotes are text");
    }
  }
  return cells;
}

// Reads up to the closing quote. The field may hold delimiters and line breaks, and doubles its own
// quotes.
void CellReader::continue_field(std::string& cell) {
  while (true) {
    const size_t quote = rest_.find('"');
    cell += rest_.substr(0, quote);
    if (quote == std::string_view::npos) {
      const std::optional<std::string_view> line = lines_.next();
      if (!line || cell.size() > th::kMaxTextBytes) {
        fail(fmt::format("a quote in the row from line {} is not closed{}", row_line_,
                         line ? ", or its field " + th::too_long() : ""));
      }
      cell += '\n';
      rest_ = *line;
      continue;
    }
    rest_.remove_prefix(quote + 1);
    if (!rest_.starts_with('"')) return;
    cell += '"';
    rest_.remove_prefix(1);
  }
}

// Whether a quote at the start of a field encloses it.
bool CellReader::opens_field() {
  if (quotes_ == Quotes::kUndecided) {
    quotes_ = has_spreadsheet_quoting() ? Quotes::kStrict : Quotes::kProbablyText;
  }
  return quotes_ == Quotes::kStrict || quotes_ == Quotes::kLenient;
}

// A TSV file is quoted as by a spreadsheet if every quote obeys RFC 4180, and the quotes are either
// needed or in every row.
bool CellReader::has_spreadsheet_quoting() const {
  CellReader trial(lines_.name(), Format::kTsv, delimiter_, std::nullopt);
  trial.quotes_ = Quotes::kStrict;
  bool are_needed = false;
  bool are_in_every_row = true;
  bool go_with_commas = true;
  size_t enclosed = 0;
  size_t width = 0;
  try {
    for (std::optional<Cells> row;
         trial.row_line_ < row_line_ + kLookaheadLines && (row = trial.next());) {
      if (width < 2) width = row->size();
      for (size_t i = 0; i < row->size(); ++i) {
        const std::string& cell = (*row)[i];
        const bool is_split = contains(cell, delimiter_) || contains(cell, '\n');
        if (contains(cell, '"') && !trial.enclosed_[i]) return false;
        if (is_split && width > 1 && fits_unquoted(*row, delimiter_, width)) return false;
        are_needed |= is_split || contains(cell, '"');
        go_with_commas &= contains(cell, ',') == trial.enclosed_[i];
        enclosed += trial.enclosed_[i] ? 1 : 0;
      }
      are_in_every_row &= count_filled(*row) == 0 || std::ranges::count(trial.enclosed_, true) > 0;
    }
  } catch (const th::InputError&) {
    return false;
  }
  if (are_needed || are_in_every_row) return true;
  // Excel quotes the fields that hold a comma, even between tabs. One such field may be chance.
  if (go_with_commas && enclosed == 1) fail_as_ambiguous();
  return go_with_commas;
}

void CellReader::fail_as_ambiguous() const {
  fail("this looks like a spreadsheet's quoting; set quoted = true, or false if it is text");
}

}  // namespace rows
