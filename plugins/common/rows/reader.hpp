// Rows of named fields, from JSON lines, JSON arrays, CSV, TSV and Parquet: see docs/datasets.md.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <textio/line_reader.hpp>
#include <trainhost/plugin.hpp>

namespace rows {

// Keys keep their order, since a chat template prints a tool's definition as it was written.
using Json = nlohmann::ordered_json;
using Names = std::vector<std::string>;

enum class Format { kJson, kCsv, kTsv, kParquet };

inline constexpr const char* kEndings = ".jsonl .ndjson .json .csv .tsv .tab .parquet";

// The format called `name`, or for "auto" the one that the path's ending stands for.
std::optional<Format> format_of(std::string_view name, std::string_view path);

// How the fields of a CSV or TSV file are separated and quoted. What is unset is detected from the
// file.
struct Dialect {
  std::optional<char> delimiter{};
  std::optional<bool> quoted{};
};

inline constexpr th_option kDelimiterOption =
    th::option("delimiter", TH_OPTION_STRING, nullptr,
               "The character between the fields of CSV; by default found from the file");
inline constexpr th_option kQuotedOption =
    th::option("quoted", TH_OPTION_BOOL, nullptr,
               "Whether quotes enclose fields, as spreadsheets write them; by default so in CSV, "
               "and found from the file in TSV");

// Reads the options `delimiter` and `quoted`.
Dialect dialect_of(const th::Host& host);

struct Request {
  // The fields that the caller reads, or empty if it may read any. They are used to find the
  // header, and to skip a Parquet file's other columns.
  Names fields{};
  // Fields that the caller reads if a row has them.
  Names optional_fields{};
  // A field whose object may hold those fields.
  std::string parent{};

  // The rest is for CSV and TSV.
  Dialect dialect{};
  // Whether there must be a header. If not, a header is recognised by its names.
  bool header = true;
  // If `fields` is empty, a header with fewer columns than this is refused.
  size_t min_columns = 2;
  // If false, the file is taken as it stands: the header is the first row or none, names match
  // exactly, and quotes are text unless the dialect says otherwise.
  bool detects = true;
  // The columns' names in order, for a file whose header has none of the fields, or that has no
  // header. "" ignores a column. Without these or a header, the names are "1", "2" and so on.
  Names positional{};
  // Whether a heading stands for a field that has another name.
  std::function<bool(std::string_view heading, std::string_view field)> is_alias{};

  // Called with the reason for each line or row that is left out.
  std::function<void(const char*)> skip = [](const char* /*reason*/) {};
};

// Holds one row at a time, or for Parquet one batch of them.
class Reader : public textio::Position {
 public:
  // The next row, as an object.
  virtual std::optional<Json> next() = 0;
};

std::unique_ptr<Reader> open(const std::string& path, Format format, const Request& request);

}  // namespace rows
