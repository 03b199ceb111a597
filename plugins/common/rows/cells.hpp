// Splits CSV and TSV into rows of cells, and undoes their quoting.
#pragma once

#include "common/rows/reader.hpp"

namespace rows {

using Cells = std::vector<std::string>;

// The delimiter for a table with one column. It never occurs within a line.
inline constexpr char kNoDelimiter = '\n';

size_t count_filled(std::span<const std::string> cells);

class CellReader : public textio::Position {
 public:
  // In CSV, quotes enclose fields as in RFC 4180. In TSV they are plain text, as is usual in
  // corpora, unless the file looks written by a spreadsheet or pandas. `quoted` overrides both
  // rules.
  CellReader(const std::string& path, Format format, char delimiter, std::optional<bool> quoted);

  std::optional<Cells> next();
  // For files that have a space after each delimiter.
  void skip_initial_spaces() { skips_spaces_ = true; }

  std::string place() const override;

 private:
  enum class Quotes {
    kText,
    kStrict,
    kLenient,    // Text may follow a closing quote.
    kUndecided,  // No field has started with a quote yet.
    kProbablyText,
  };

  bool start_row();
  Cells split_row();
  void continue_field(std::string& cell);
  bool opens_field();
  bool has_spreadsheet_quoting() const;
  [[noreturn]] void fail_as_ambiguous() const;

  textio::LineReader lines_;
  bool is_csv_;
  char delimiter_;
  Quotes quotes_;
  bool skips_spaces_ = false;
  // What is left of the current line.
  std::string_view rest_;
  size_t row_line_ = 1;
  // For each cell of the last row, whether it was in quotes.
  std::vector<bool> enclosed_;
};

}  // namespace rows
