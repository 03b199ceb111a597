// Turns rows of parallel text into records, whichever format they came in.
#pragma once

#include <textio/line_reader.hpp>
#include <trainhost/dataset.hpp>

namespace datasets {

struct Cell {
  std::string_view text;
  // Where it came from, for errors.
  const textio::Position* origin;
};

class ParallelRows {
 public:
  // A name is a language, "LANGUAGE.spans" or "id". With `ids`, the
  // languages' cells read `ID | text`. `origin` starts the message if the names are wrong.
  ParallelRows(std::vector<std::string> names, bool ids, std::string_view origin);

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
  // Sorted by name, ignoring case, so that all files give their columns in the same order.
  std::vector<Language> languages_;
  std::optional<size_t> id_cell_;
};

}  // namespace datasets
