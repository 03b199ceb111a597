// The same text in several languages: aligned files, tab-separated columns, or JSON lines.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <filesystem>
#include <map>

#include "datasets/json_lines.hpp"
#include "datasets/parallel_rows.hpp"
#include "datasets/tsv.hpp"
#include "tokenizers/unicode.hpp"

namespace {

using datasets::Cell;
using datasets::LineReader;
using datasets::ParallelRows;
using nlohmann::json;
using Names = std::vector<std::string>;

[[noreturn]] void fail_unequal(std::span<LineReader> readers) {
  std::vector<std::string> counts;
  for (LineReader& lines : readers) {
    while (lines.next()) {
    }
    counts.push_back(fmt::format("{} has {} lines", lines.path(), lines.number()));
  }
  throw th::InputError(
      fmt::format("aligned files must be equally long, but {}", fmt::join(counts, " and ")));
}

void read_side_by_side(std::span<LineReader> readers, const ParallelRows& rows,
                       const th::RecordSink& sink) {
  for (std::vector<Cell> cells;; cells.clear()) {
    for (LineReader& lines : readers) {
      if (const auto line = lines.next()) cells.push_back({*line, &lines});
    }
    if (cells.empty()) return;
    if (cells.size() < readers.size()) fail_unequal(readers);
    rows.add(cells, sink);
  }
}

// The object that holds the languages. Hugging Face's sets keep them under "translation".
const json& languages_in(const json& object) {
  const auto nested = object.find("translation");
  return nested != object.end() && nested->is_object() ? *nested : object;
}

Names names_in(const json& languages) {
  Names names;
  for (const auto& [name, value] : languages.items()) {
    if (value.is_string() || name == "id" || name.ends_with(".spans")) names.push_back(name);
  }
  return names;
}

// A field as the text that a TSV file would have in its place.
std::string cell_text(const json& languages, const std::string& name, const LineReader& lines) {
  if (name.empty()) return "";
  const json& value = datasets::field_of(languages, name, lines, "columns");
  if (value.is_null()) return "";
  if (name == "id" && value.is_number()) return value.dump();
  if (name.ends_with(".spans") && value.is_array() &&
      std::ranges::all_of(value, &json::is_number_integer)) {
    return fmt::to_string(fmt::join(value.get<std::vector<int64_t>>(), " "));
  }
  return std::string(datasets::string_in(value, name, lines));
}

class Parallel {
 public:
  explicit Parallel(const th::Host& host)
      : format_(host.get<std::string>("format")),
        columns_(host.find<Names>("columns").value_or(Names())),
        header_(host.get<bool>("header")),
        quoted_(host.find<bool>("quoted")),
        ids_(host.get<bool>("ids")) {}

  void describe(th_dataset_info& info) const { info.flags = TH_DATASET_ALIGNED; }

  void read(th::Files files, const th::RecordSink& sink) const {
    const auto has_language = [](const th_file& file) { return *file.language != '\0'; };
    if (format_ == "aligned" || (format_ == "auto" && std::ranges::any_of(files, has_language))) {
      read_aligned(files, sink);
      return;
    }
    for (const th_file& file : files) {
      LineReader lines(file.path);
      if (format_of(file.path) == "tsv") {
        read_tsv(lines, sink);
      } else {
        read_jsonl(lines, sink);
      }
    }
  }

 private:
  std::string format_of(const char* path) const {
    if (format_ != "auto") return format_;
    std::string lower(path);
    for (char& letter : lower) {
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    std::filesystem::path name(lower);
    if (name.extension() == ".gz" || name.extension() == ".zst") name = name.stem();
    if (name.extension() == ".tsv") return "tsv";
    for (const char* ending : {".jsonl", ".ndjson", ".json"}) {
      if (name.extension() == ending) return "jsonl";
    }
    throw th::OptionError(
        "format",
        fmt::format("{} ends in neither .tsv nor .jsonl; set format to \"tsv\" or "
                    "\"jsonl\", or give a file for each language: {{ en = ..., de = ... }}",
                    path));
  }

  void read_aligned(th::Files files, const th::RecordSink& sink) const {
    if (header_ || !columns_.empty()) {
      throw th::OptionError(header_ ? "header" : "columns", "does not apply to aligned files");
    }
    std::map<std::string, std::vector<const char*>> paths;
    for (const th_file& file : files) paths[file.language].push_back(file.path);
    Names names;
    for (const auto& entry : paths) names.push_back(entry.first);
    const ParallelRows rows(names, ids_, "the table of files by language");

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
      for (const std::string& name : names) readers.emplace_back(paths[name][part]);
      read_side_by_side(readers, rows, sink);
    }
  }

  // `columns` picks from a header that has its names, and replaces one that has none of them.
  Names tsv_names(LineReader& lines) const {
    if (!header_) {
      if (!columns_.empty()) return columns_;
      throw th::OptionError("columns",
                            "must name the languages of a TSV file, such as [\"en\", \"de\"]; "
                            "if its first line does, set header = true");
    }
    Names header = datasets::next_tsv_row(lines, quoted_).value_or(Names());
    for (std::string& name : header) name = std::string(unicode::trimmed(name));
    if (header.size() < 2) {
      lines.fail("the header must name two columns or more, separated by tabs");
    }
    if (columns_.empty()) return header;
    const auto has = [](const Names& names, const std::string& name) {
      return !name.empty() && std::ranges::find(names, name) != names.end();
    };
    if (std::ranges::none_of(header, [&](const auto& name) { return has(columns_, name); })) {
      return columns_;
    }
    for (const std::string& name : columns_) {
      if (name.empty() || has(header, name)) continue;
      lines.fail(fmt::format("no column '{}': the header has {}", name, header));
    }
    for (std::string& name : header) {
      if (!has(columns_, name)) name.clear();
    }
    return header;
  }

  void read_tsv(LineReader& lines, const th::RecordSink& sink) const {
    const ParallelRows rows(tsv_names(lines), ids_, lines.path());
    bool first_row = true;
    while (const auto row = datasets::next_tsv_row(lines, quoted_)) {
      const auto& fields = *row;
      if (fields.size() == 1 && unicode::trimmed(fields[0]).empty()) {
        sink.skip("blank line");
        continue;
      }
      if (first_row && !header_ && fields == columns_) {
        lines.fail("this line names the columns; set header = true");
      }
      if (fields.size() == rows.names().size()) {
        std::vector<Cell> cells;
        cells.reserve(fields.size());
        for (const std::string_view field : fields) cells.push_back({field, &lines});
        rows.add(cells, sink);
      } else if (first_row) {
        lines.fail(fmt::format("{} tab-separated fields for the columns {}; \"\" ignores a column",
                               fields.size(), rows.names()));
      } else {
        sink.skip("wrong number of fields");
      }
      first_row = false;
    }
  }

  void read_jsonl(LineReader& lines, const th::RecordSink& sink) const {
    if (header_) throw th::OptionError("header", "does not apply to JSON lines");
    std::optional<ParallelRows> rows;
    while (const auto object = datasets::next_object(lines, sink)) {
      const json& languages = languages_in(*object);
      if (!rows) {
        rows.emplace(columns_.empty() ? names_in(languages) : columns_, ids_, lines.path());
      }
      std::vector<std::string> texts;
      std::vector<Cell> cells;
      texts.reserve(rows->names().size());
      for (const std::string& name : rows->names()) {
        cells.push_back({texts.emplace_back(cell_text(languages, name, lines)), &lines});
      }
      rows->add(cells, sink);
    }
  }

  std::string format_;
  Names columns_;
  bool header_;
  std::optional<bool> quoted_;
  bool ids_;
};

}  // namespace

TH_EXPORT(th::dataset<Parallel>({
    .name = "parallel",
    .summary = "The same text in several languages: aligned files, TSV or JSON lines",
    .options =
        {
            th::option("format", TH_OPTION_STRING, "'auto'",
                       "auto: aligned for a table of files by language, else by the file's ending",
                       "auto|aligned|tsv|jsonl"),
            th::option("columns", TH_OPTION_STRING, nullptr,
                       "The language of each TSV column (\"\" ignores one), or the fields to read",
                       nullptr, TH_OPTION_LIST),
            th::option("header", TH_OPTION_BOOL, "false",
                       "The first line of a TSV file names its columns"),
            th::option("quoted", TH_OPTION_BOOL, nullptr,
                       "TSV fields may be in quotes, as spreadsheets and pandas write them"),
            th::option("ids", TH_OPTION_BOOL, "false",
                       "Each text reads `ID | text`, with the same id in every language"),
        },
}))
