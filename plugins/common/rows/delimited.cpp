// CSV and TSV: gives each row's cells the names in the header.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <textio/names.hpp>

#include "common/rows/fields.hpp"
#include "common/rows/formats.hpp"
#include "common/rows/layout.hpp"
#include "common/unicode.hpp"

namespace rows {
namespace {

std::string describe_delimiter(char delimiter) {
  if (delimiter == '\t') return "tab-separated";
  if (delimiter == ',') return "comma-separated";
  return delimiter == ';' ? "semicolon-separated" : fmt::format("{:?}-separated", delimiter);
}

class DelimitedReader : public Reader {
 public:
  DelimitedReader(const std::string& path, Format format, const Request& request)
      : request_(request),
        format_(format),
        layout_(find_layout(path, format, request)),
        cells_(path, format, layout_.delimiter, request.dialect.quoted),
        names_(request.positional) {
    if (layout_.is_padded) cells_.skip_initial_spaces();
    if (!layout_.header) return;
    for (size_t title = 0; title < *layout_.header && next_filled(); ++title) {
      request_.skip("row above the header");
    }
    if (const std::optional<Cells> header = next_filled()) read_header(*header);
  }

  std::optional<Json> next() override {
    while (std::optional<Cells> cells = next_filled()) {
      if (request_.detects && repeats_header(*cells)) {
        request_.skip("repeated header");
        read_header(*cells);
        continue;
      }
      const bool is_first = first_width_ == 0;
      if (is_first) first_width_ = cells->size();
      while (!layout_.header && request_.positional.empty() && names_.size() < first_width_) {
        names_.push_back(std::to_string(names_.size() + 1));
      }
      if (fits(*cells)) return named(*std::move(cells));
      // Mined corpora have stray tabs. In CSV, such a row means that the quoting is broken.
      if (is_first || format_ == Format::kCsv) fail_to_fit(*cells);
      request_.skip("wrong number of fields");
    }
    return std::nullopt;
  }

  std::string place() const override { return cells_.place(); }

 private:
  std::optional<Cells> next_filled() {
    while (std::optional<Cells> cells = cells_.next()) {
      if (count_filled(*cells) > 0 || (!request_.detects && cells->size() > 1)) return cells;
      request_.skip("blank line");
    }
    return std::nullopt;
  }

  void read_header(const Cells& cells) {
    header_.clear();
    for (const std::string& cell : cells) header_.emplace_back(unicode::trimmed(cell));
    if (is_replaced_by_positional()) return;

    names_ = header_;
    while (names_.back().empty()) names_.pop_back();
    if (request_.fields.empty() && count_filled(header_) < request_.min_columns) {
      fail(fmt::format("the header must name two columns or more, separated by {}",
                       format_ == Format::kTsv ? "tabs" : "commas or semicolons"));
    }
    for (const std::string& field : request_.fields.empty() ? header_ : request_.fields) {
      if (field.empty()) continue;
      const std::vector<size_t> columns = columns_named(header_, field, request_);
      if (columns.empty()) {
        fail(fmt::format("no column '{}': the header has {}", field, list_names(header_)));
      }
      if (columns.size() > 1) fail(fmt::format("the header names '{}' twice", field));
      names_[columns.front()] = field;
    }
  }

  // Whether to ignore the header's names and use request_.positional. That is so if the header
  // lacks some field, has no field's exact name, and has no alias in another field's column.
  bool is_replaced_by_positional() const {
    const Names& positional = request_.positional;
    bool lacks_field = false;
    for (const std::string& field : request_.fields) {
      const std::vector<size_t> columns = columns_named(header_, field, request_);
      lacks_field |= columns.empty();
      for (const size_t column : columns) {
        if (textio::same_name(header_[column], field) || column >= positional.size() ||
            positional[column] != field) {
          return false;
        }
      }
    }
    return lacks_field && !positional.empty();
  }

  // Whether a row repeats the header, as in concatenated files. Its columns may be in another
  // order.
  bool repeats_header(const Cells& cells) const {
    const auto is_heading = [&](const std::string& cell) {
      const std::string_view text = unicode::trimmed(cell);
      return std::ranges::any_of(header_, [&](const std::string& heading) {
        return text.size() == heading.size() && textio::same_name(text, heading);
      });
    };
    return cells.size() == header_.size() && std::ranges::all_of(cells, is_heading) &&
           std::ranges::all_of(header_, [&](const std::string& heading) {
             return !columns_named(cells, heading, request_).empty();
           });
  }

  // Whether a row has the right number of cells. Empty ones after the last column, which
  // spreadsheets leave, are allowed.
  bool fits(const Cells& cells) const {
    if (!request_.detects)
      return cells.size() == (names_ == request_.positional ? names_ : header_).size();
    // Editors strip the tabs of empty cells from a line's end. A short row of CSV is broken.
    if (cells.size() < names_.size()) {
      const auto is_read = [&](const std::string& name) {
        return std::ranges::count(request_.fields, name) > 0;
      };
      return format_ == Format::kTsv && layout_.header && !request_.fields.empty() &&
             std::ranges::none_of(std::span(names_).subspan(cells.size()), is_read);
    }
    const bool is_rest_empty = count_filled(std::span(cells).subspan(names_.size())) == 0;
    if (is_rest_empty) return format_ == Format::kTsv || cells.size() <= first_width_;
    return cells.size() == header_.size() && header_.back().empty();
  }

  [[noreturn]] void fail_to_fit(const Cells& cells) const {
    const bool is_unnamed = !layout_.header || names_ == request_.positional;
    fail(fmt::format("{} {} fields for the {} columns {}; {}", cells.size(),
                     describe_delimiter(layout_.delimiter), names_.size(), list_names(names_),
                     is_unnamed && !request_.positional.empty()
                         ? "\"\" in `columns` ignores one"
                         : "a field with a delimiter or a line break in it must be in quotes"));
  }

  Json named(Cells cells) const {
    Json row = Json::object();
    for (size_t column = 0; column < std::min(names_.size(), cells.size()); ++column) {
      if (!names_[column].empty()) row[names_[column]] = std::move(cells[column]);
    }
    return row;
  }

  Request request_;
  Format format_;
  Layout layout_;
  CellReader cells_;
  Cells header_;
  // For each column, its field name in the rows that `next` returns.
  Names names_;
  size_t first_width_ = 0;
};

}  // namespace

std::unique_ptr<Reader> open_delimited(const std::string& path, Format format,
                                       const Request& request) {
  return std::make_unique<DelimitedReader>(path, format, request);
}

}  // namespace rows
