// The file formats of programming problems: see docs/datasets.md.
#pragma once

#include <optional>
#include <trainhost/dataset.hpp>

#include "common/rows/template.hpp"

namespace datasets {

// What one file says of one problem in one language.
struct CodeEntry {
  enum Format { kPrompt, kHarness, kFunctionLine, kTranslatedTests };

  Format format;
  std::string id;
  std::string language;
  // The file and line.
  std::string place;
  std::string function{};
  std::string prompt{};
  // A serialised source_code::Problem.
  std::string tests{};
  std::optional<float> mutation_score{};
  std::optional<float> asserts{};
};

// Finds the format from the file's first line and its ending. `templates` add fields to rows.
std::vector<CodeEntry> read_code_file(const th_file& file, const rows::Templates& templates,
                                      const th::RecordSink& sink);

}  // namespace datasets
