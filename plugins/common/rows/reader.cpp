#include "common/rows/reader.hpp"

#include <filesystem>
#include <map>
#include <textio/names.hpp>

#include "common/rows/formats.hpp"

namespace rows {

std::optional<Format> format_of(std::string_view name, std::string_view path) {
  static const std::map<std::string, Format> kByEnding{
      {".jsonl", Format::kJson},     {".ndjson", Format::kJson}, {".json", Format::kJson},
      {".csv", Format::kCsv},        {".tsv", Format::kTsv},     {".tab", Format::kTsv},
      {".parquet", Format::kParquet}};
  std::filesystem::path file(textio::fold_case(path));
  if (file.extension() == ".gz" || file.extension() == ".zst") file = file.stem();
  const auto found =
      kByEnding.find(name == "auto" ? file.extension().string() : "." + std::string(name));
  return found == kByEnding.end() ? std::nullopt : std::optional(found->second);
}

Dialect dialect_of(const th::Host& host) {
  Dialect dialect{.quoted = host.find<bool>(kQuotedOption.name)};
  if (const auto delimiter = host.find<std::string>(kDelimiterOption.name)) {
    if (delimiter->size() != 1 || delimiter->find_first_of("\"\r\n") == 0) {
      throw th::OptionError(kDelimiterOption.name,
                            R"(must be one ASCII character, such as ";" or "\t")");
    }
    dialect.delimiter = delimiter->front();
  }
  return dialect;
}

std::unique_ptr<Reader> open(const std::string& path, Format format, const Request& request) {
  if (format == Format::kJson) return open_json(path, request);
  if (format == Format::kParquet) return open_parquet(path, request);
  return open_delimited(path, format, request);
}

}  // namespace rows
