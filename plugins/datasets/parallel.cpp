// The same text in several languages: aligned files, or rows with a field for each language.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <textio/names.hpp>

#include "common/rows/fields.hpp"
#include "common/rows/template.hpp"
#include "common/text_file.hpp"
#include "datasets/language_names.hpp"
#include "datasets/parallel_rows.hpp"

namespace {

using datasets::Cell;
using datasets::ParallelRows;
using rows::Json;
using rows::Names;
using textio::LineReader;

// Hugging Face's sets keep their languages in this field.
constexpr const char* kTranslation = "translation";

[[noreturn]] void fail_unequal(std::span<LineReader> readers) {
  std::vector<std::string> counts;
  for (LineReader& lines : readers) {
    while (lines.next()) {
    }
    counts.push_back(fmt::format("{} has {} lines", lines.name(), lines.number()));
  }
  throw th::InputError(
      fmt::format("aligned files must be equally long, but {}", fmt::join(counts, " and ")));
}

void read_side_by_side(std::span<LineReader> readers, const ParallelRows& pairs,
                       const th::RecordSink& sink) {
  for (std::vector<Cell> cells;; cells.clear()) {
    for (LineReader& lines : readers) {
      if (const auto line = lines.next()) cells.push_back({*line, &lines});
    }
    if (cells.empty()) return;
    if (cells.size() < readers.size()) fail_unequal(readers);
    pairs.add(cells, sink);
  }
}

const Json& languages_in(const Json& row) {
  const auto nested = row.find(kTranslation);
  return nested != row.end() && nested->is_object() ? *nested : row;
}

Names names_in(const Json& languages) {
  Names names;
  for (const auto& [name, value] : languages.items()) {
    if (textio::same_name(name, "id")) {
      names.emplace_back("id");
    } else if (value.is_string() || name.ends_with(".spans")) {
      names.push_back(name);
    }
  }
  std::ranges::sort(names);
  return names;
}

class Parallel {
 public:
  static constexpr const char* kPairEndings = rows::kEndings;

  explicit Parallel(const th::Host& host)
      : format_(host.get<std::string>("format")),
        columns_(host.find<Names>("columns").value_or(Names())),
        templates_(rows::templates_of(host)),
        dialect_(rows::dialect_of(host)),
        header_(host.get<bool>("header")),
        detects_(host.get<bool>("detect")),
        ids_(host.get<bool>("ids")) {
    if (!detects_ && !dialect_.quoted) dialect_.quoted = false;
  }

  void describe(th_dataset_info& info) const { info.flags = TH_DATASET_ALIGNED; }

  void read(th::Files files, const th::RecordSink& sink) const {
    const auto has_language = [](const th_file& file) { return *file.language != '\0'; };
    if (format_ == "aligned" || (format_ == "auto" && std::ranges::any_of(files, has_language))) {
      read_aligned(files, sink);
    } else {
      read_rows(files, sink);
    }
  }

 private:
  rows::Format format_of(const char* path) const {
    if (const auto format = rows::format_of(format_, path)) return *format;
    throw th::OptionError(
        "format", fmt::format("must be set, since {} ends in none of {}. Or give a file for each "
                              "language: {{ en = ..., de = ... }}",
                              path, rows::kEndings));
  }

  void read_aligned(th::Files files, const th::RecordSink& sink) const {
    for (const auto& [option, is_set] : {std::pair{"header", header_},
                                         {"columns", !columns_.empty()},
                                         {"template", !templates_.empty()}}) {
      if (is_set) throw th::OptionError(option, "does not apply to aligned files");
    }
    std::map<std::string, std::vector<const char*>> paths;
    for (const th_file& file : files) paths[file.language].push_back(file.path);
    Names names;
    for (const auto& entry : paths) names.push_back(entry.first);
    const ParallelRows pairs(names, ids_, "the table of files by language");

    const size_t parts = paths[names[0]].size();
    for (const auto& [name, list] : paths) {
      if (list.size() == parts) continue;
      throw th::InputError(
          fmt::format("files are aligned in order, but '{}' has {} and '{}' has {}", names[0],
                      parts, name, list.size()));
    }
    for (size_t part = 0; part < parts; ++part) {
      std::vector<LineReader> readers;
      readers.reserve(names.size());
      for (const std::string& name : names)
        readers.push_back(common::open_lines(paths[name][part]));
      read_side_by_side(readers, pairs, sink);
    }
  }

  // The languages that `columns` and `template` name. If there are none, the first row's fields are
  // used.
  Names named_languages() const {
    Names names = columns_;
    std::erase(names, "");
    for (const auto& [name, made] : templates_) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
    return names;
  }

  rows::Request request_for(const Names& names, const th::RecordSink& sink) const {
    rows::Request request{.parent = kTranslation,
                          .dialect = dialect_,
                          .detects = detects_,
                          .positional = templates_.empty() ? columns_ : Names(),
                          .is_alias = datasets::name_same_language,
                          .skip = [&](const char* reason) { sink.skip(reason); }};
    request.header = header_ || request.positional.empty();
    for (const std::string& name : names) {
      const auto made = templates_.find(name);
      std::ranges::copy(made == templates_.end() ? Names{name} : made->second.fields(),
                        std::back_inserter(request.fields));
    }
    return request;
  }

  // A null field is a blank side.
  std::string text_of(const std::string& name, const Json& row, const rows::Reader& reader) const {
    if (const auto made = templates_.find(name); made != templates_.end()) {
      return made->second.render(row, reader).value_or("");
    }
    const Json& value = rows::field_of(languages_in(row), name, reader, "columns");
    if (name.ends_with(".spans") && value.is_array() &&
        std::ranges::all_of(value, &Json::is_number_integer)) {
      return fmt::to_string(fmt::join(value.get<std::vector<int64_t>>(), " "));
    }
    return rows::text_in(value, name, reader).value_or("");
  }

  void read_rows(th::Files files, const th::RecordSink& sink) const {
    Names names = named_languages();
    std::optional<ParallelRows> pairs;
    for (const th_file& file : files) {
      const auto reader = rows::open(file.path, format_of(file.path), request_for(names, sink));
      while (const auto row = reader->next()) {
        if (names.empty()) names = names_in(languages_in(*row));
        if (!pairs) pairs.emplace(names, ids_, file.path);
        Names texts;
        std::vector<Cell> cells;
        texts.reserve(names.size());
        for (const std::string& name : names) {
          cells.push_back({texts.emplace_back(text_of(name, *row, *reader)), reader.get()});
        }
        pairs->add(cells, sink);
      }
    }
  }

  std::string format_;
  Names columns_;
  rows::Templates templates_;
  rows::Dialect dialect_;
  bool header_;
  bool detects_;
  bool ids_;
};

}  // namespace

TH_EXPORT(th::dataset<Parallel>({
    .name = "parallel",
    .summary = "The same text in several languages: aligned files, TSV, CSV, JSON or Parquet",
    .options =
        {
            th::option("format", TH_OPTION_STRING, "'auto'",
                       "auto: aligned for a table of files by language, else by the file's ending",
                       "auto|aligned|tsv|csv|jsonl|parquet"),
            th::option("columns", TH_OPTION_STRING, nullptr,
                       "The fields to read, or each column's language (\"\" ignores one)", nullptr,
                       TH_OPTION_LIST),
            rows::kTemplateOption,
            th::option("header", TH_OPTION_BOOL, "false",
                       "TSV and CSV files have a header, even if its names are not the languages"),
            rows::kDelimiterOption,
            rows::kQuotedOption,
            th::option("detect", TH_OPTION_BOOL, "true",
                       "Recognise titles, headers and quotes; if false, only the options say what "
                       "is there",
                       nullptr, TH_OPTION_MUTABLE),
            th::option("ids", TH_OPTION_BOOL, "false",
                       "Each text reads `ID | text`, with the same id in every language"),
        },
}))
