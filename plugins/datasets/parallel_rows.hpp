// Turns rows of parallel text into records, whichever format they came in.
#pragma once

#include <trainhost/dataset.hpp>

#include "datasets/line_reader.hpp"

namespace datasets {

struct Cell {
  std::string_view text;
  // The reader that it came from, for errors.
  const LineReader* lines;
};

class ParallelRows {
 public:
  // A name is a language, "LANGUAGE.spans", "id", or "" for a cell to ignore. With `ids`, the
  // languages' cells read `ID | text`. `origin` starts the message if the names are wrong.
  ParallelRows(std::vector<std::string> names, bool ids, std::string_view origin);

  const std::vector<std::string>& names() const { return names_; }

  // Takes one cell for each name.
  void add(std::span<const Cell> cells, const th::RecordSink& sink) const;

 private:
  struct Language {
    size_t cell;
    std::optional<size_t> spans_cell;
    std::string words_column;
  };

  std::optional<size_t> cell_named(std::string_view name) const;

  std::vector<std::string> names_;
  bool ids_;
  // By name, so that all files give their columns in one order.
  std::vector<Language> languages_;
  std::optional<size_t> id_cell_;
};

}  // namespace datasets
