#include "common/rows/layout.hpp"

#include <fmt/format.h>

#include <set>
#include <textio/names.hpp>

#include "common/unicode.hpp"

namespace rows {
namespace {

// A file's first rows that are not empty, as one delimiter splits them.
struct Sample {
  char delimiter;
  std::vector<Cells> rows{};
};

Sample take_sample(const std::string& path, Format format, char delimiter, const Request& request) {
  constexpr size_t kRows = 30;
  constexpr size_t kBytes = size_t{1} << 20U;
  Sample sample{delimiter};
  CellReader reader(path, format, delimiter, request.dialect.quoted);
  size_t bytes = 0;
  try {
    while (sample.rows.size() < kRows && bytes < kBytes) {
      std::optional<Cells> row = reader.next();
      if (!row) break;
      for (const std::string& cell : *row) bytes += cell.size() + 1;
      if (count_filled(*row) > 0) sample.rows.push_back(*std::move(row));
    }
  } catch (const th::InputError&) {  // NOLINT(bugprone-empty-catch)
    // Either the delimiter is wrong, or reading the file will meet the fault again.
  }
  return sample;
}

size_t count_fields_in(const Cells& row, const Request& request) {
  return std::ranges::count_if(request.fields, [&](const std::string& field) {
    return !columns_named(row, field, request).empty();
  });
}

struct Header {
  const Sample* sample;
  size_t index;
  // Whether a row above it has as many cells, as data would.
  bool follows_full_row;
};

// The first row that names all the fields.
std::optional<Header> find_named_header(const Sample& sample, const Request& request) {
  size_t fullest_above = 0;
  for (size_t index = 0; index < sample.rows.size(); ++index) {
    const Cells& row = sample.rows[index];
    const size_t filled = count_filled(row);
    const bool follows_full_row = filled <= fullest_above;
    // One field's name alone may well be a cell of data.
    if ((!follows_full_row || request.fields.size() > 1) &&
        count_fields_in(row, request) == request.fields.size()) {
      return Header{&sample, index, follows_full_row};
    }
    if (!row.front().starts_with('#')) fullest_above = std::max(fullest_above, filled);
  }
  return std::nullopt;
}

std::optional<Header> earliest_named_header(const std::vector<Sample>& samples,
                                            const Request& request) {
  std::optional<Header> earliest;
  for (const Sample& sample : samples) {
    const std::optional<Header> header = find_named_header(sample, request);
    if (header && (!earliest || header->index < earliest->index)) earliest = header;
  }
  return earliest;
}

// The index of the first row with several filled cells. Any rows above it are titles.
size_t find_table(const Sample& sample) {
  const auto found =
      std::ranges::find_if(sample.rows, [](const Cells& row) { return count_filled(row) > 1; });
  return found == sample.rows.end() ? 0 : found - sample.rows.begin();
}

// Scores a delimiter by how many rows have as many cells as the table's first. The score is 0
// unless those rows are the majority, and have several cells.
size_t regularity(const Sample& sample) {
  const size_t width = sample.rows.empty() ? 0 : sample.rows[find_table(sample)].size();
  const size_t regular = std::ranges::count(sample.rows, width, &Cells::size);
  return width < 2 || 2 * regular <= sample.rows.size() ? 0 : regular;
}

const Sample& most_regular(const std::vector<Sample>& samples, const std::string& path) {
  const Sample& best = *std::ranges::max_element(samples, {}, regularity);
  for (const Sample& other : samples) {
    if (&other == &best || regularity(best) == 0 || regularity(other) < regularity(best)) continue;
    throw th::InputError(fmt::format("{}: either {:?} or {:?} may separate the fields; set `{}`",
                                     path, best.delimiter, other.delimiter, kDelimiterOption.name));
  }
  return best;
}

bool is_usual_heading(const std::string& cell) {
  static const std::set<std::string> kHeadings{
      "",      "id",          "input",       "original",    "output",      "reference",
      "score", "sentence",    "sentence1",   "sentence2",   "source",      "source_text",
      "src",   "target",      "target_text", "text",        "tgt",         "translation",
      "trg",   "source text", "target text", "source_lang", "target_lang", "url"};
  return kHeadings.contains(textio::fold_case(unicode::trimmed(cell)));
}

Layout layout_of(const Sample& sample, Format format, std::optional<size_t> header) {
  Layout layout{sample.delimiter, header};
  if (sample.rows.empty()) return layout;
  const Cells& top = sample.rows[header.value_or(0)];
  // A program that writes one column with semicolons leaves its commas unquoted.
  if (header && top.size() == 1) layout.delimiter = kNoDelimiter;
  layout.is_padded = format == Format::kCsv && top.size() > 1 &&
                     std::all_of(top.begin() + 1, top.end(),
                                 [](const std::string& cell) { return cell.starts_with(' '); });
  return layout;
}

}  // namespace

std::vector<size_t> columns_named(const Cells& header, std::string_view field,
                                  const Request& request) {
  using Matches = std::function<bool(std::string_view, std::string_view)>;
  std::vector<size_t> found;
  for (const Matches& matches :
       {Matches(std::equal_to<>()), Matches(textio::same_name), request.is_alias}) {
    for (size_t column = 0; matches && column < header.size(); ++column) {
      if (matches(unicode::trimmed(header[column]), field)) found.push_back(column);
    }
    if (!found.empty() || !request.detects) break;
  }
  return found;
}

Layout find_layout(const std::string& path, Format format, const Request& request) {
  std::string delimiters = format == Format::kTsv ? "\t,;|" : ",;\t|";
  if (request.dialect.delimiter) delimiters = {*request.dialect.delimiter};
  if (!request.detects) return {delimiters[0], request.header ? std::optional(0) : std::nullopt};
  const bool may_have_header = request.header || !request.positional.empty();

  std::vector<Sample> samples;
  for (const char delimiter : delimiters) {
    samples.push_back(take_sample(path, format, delimiter, request));
  }
  const bool looks_for_names = may_have_header && !request.fields.empty();
  if (const auto header =
          looks_for_names ? earliest_named_header(samples, request) : std::nullopt) {
    if (header->follows_full_row && !request.header) {
      throw th::InputError(
          fmt::format("{}: row {} looks like a header, but the rows above it look like data; "
                      "remove it, or set header = true to skip them",
                      path, header->index + 1));
    }
    return layout_of(*header->sample, format, header->index);
  }

  const Sample& sample = format == Format::kTsv ? samples.front() : most_regular(samples, path);
  // pandas heads one column and its index with an empty cell and a name, which is no title.
  const bool has_index = request.min_columns == 1 && !sample.rows.empty() &&
                         sample.rows[0].size() == 2 && sample.rows[0][0].empty();
  const size_t top = has_index ? 0 : find_table(sample);
  const bool has_header =
      request.header || (may_have_header && !sample.rows.empty() &&
                         (count_fields_in(sample.rows[top], request) > 0 ||
                          std::ranges::all_of(sample.rows[top], is_usual_heading)));
  return layout_of(sample, format, has_header ? std::optional(top) : std::nullopt);
}

}  // namespace rows
