#include "datasets/tsv.hpp"

#include <fmt/format.h>

#include "tokenizers/unicode.hpp"

namespace datasets {
namespace {

using Row = std::vector<std::string>;

bool is_enclosed(std::string_view field) {
  return field.size() >= 2 && field.starts_with('"') && field.ends_with('"');
}

bool has_doubled_quotes(std::string_view field) {
  return is_enclosed(field) && field.substr(1, field.size() - 2).find("\"\"") != std::string::npos;
}

// As in RFC 4180, a quoted field may hold tabs and line breaks, and doubles its own quotes.
Row unquote(std::string_view line, LineReader& lines) {
  const size_t first_line = lines.number();
  Row row(1);
  bool in_quotes = false;
  while (true) {
    for (size_t at = 0; at < line.size(); ++at) {
      if (line[at] == '\t' && !in_quotes) {
        row.emplace_back();
      } else if (line[at] != '"' || (!in_quotes && !row.back().empty())) {
        row.back() += line[at];
      } else if (in_quotes && line.substr(at).starts_with("\"\"")) {
        row.back() += line[++at];
      } else {
        in_quotes = !in_quotes;
      }
    }
    if (!in_quotes) return row;
    const auto more = lines.next();
    if (!more || row.back().size() > kMaxRecordBytes) {
      lines.fail(fmt::format("a quote in the row from line {} is not closed", first_line));
    }
    row.back() += '\n';
    line = *more;
  }
}

}  // namespace

std::optional<Row> next_tsv_row(LineReader& lines, std::optional<bool> quoted) {
  const auto line = lines.next();
  if (!line) return std::nullopt;
  if (quoted.value_or(false)) return unquote(*line, lines);
  const auto fields = unicode::split(*line, '\t');
  if (!quoted.has_value() && (std::ranges::any_of(fields, has_doubled_quotes) ||
                              (lines.number() == 1 && std::ranges::all_of(fields, is_enclosed)))) {
    lines.fail(
        "this looks like a spreadsheet's quoting; set quoted = true, or false if it is text");
  }
  return Row(fields.begin(), fields.end());
}

}  // namespace datasets
