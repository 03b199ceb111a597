#include "tasks/classification/cells.hpp"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <trainhost/error.hpp>
#include <trainhost/limits.hpp>

#include "common/unicode.hpp"

namespace tasks::classification {
namespace {

std::optional<Names> json_list(std::string_view cell) {
  const auto list = th::parse_json<nlohmann::json>(cell);
  if (!list.is_array()) return std::nullopt;
  Names items;
  for (const nlohmann::json& item : list) {
    if (item.is_structured()) {
      throw th::InputError("the list " + unicode::excerpt(cell) + " holds more than labels");
    }
    if (item.is_boolean()) {
      items.emplace_back(item == true ? "1" : "0");
    } else if (!item.is_null()) {
      items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
    }
  }
  return items;
}

// "['a', 'b']", "[a, b]", or with no commas as in NumPy. "[bug]" is a name.
std::optional<Names> python_list(std::string_view cell) {
  std::string_view rest = unicode::trimmed(cell.substr(1, cell.size() - 2));
  const bool has_commas = rest.find(',') != std::string_view::npos;
  Names items;
  while (!rest.empty()) {
    const bool is_quoted = rest[0] == '\'' || rest[0] == '"';
    const size_t start = is_quoted ? 1 : 0;
    const size_t end = is_quoted ? rest.find(rest[0], start)
                                 : rest.find_first_of(has_commas ? "," : unicode::kAsciiSpace);
    items.emplace_back(rest.substr(start, end - start));
    if (!is_quoted && !has_commas && !number_in(items.back())) return std::nullopt;
    const size_t next =
        end == std::string::npos ? end : rest.find_first_not_of(", \t\r\n", end + 1);
    rest.remove_prefix(std::min(next, rest.size()));
  }
  return items;
}

Names split(std::string_view text, std::string_view separator) {
  Names parts;
  while (!separator.empty() && text.find(separator) != std::string_view::npos) {
    parts.emplace_back(text.substr(0, text.find(separator)));
    text.remove_prefix(parts.back().size() + separator.size());
  }
  parts.emplace_back(text);
  return parts;
}

std::string normalized(std::string_view label) {
  std::string plain(unicode::trimmed(label));
  std::ranges::replace_if(
      plain, [](char letter) { return unicode::kAsciiSpace.find(letter) != std::string::npos; },
      ' ');
  // pandas writes a column of integers so, once it has a gap.
  if (is_float(plain) && plain.find_last_not_of('0') == plain.find('.') && plain[0] != '.') {
    plain.resize(plain.find('.'));
  }
  return plain;
}

}  // namespace

std::optional<double> number_in(std::string_view text) {
  text = unicode::trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole_text = error == std::errc() && end == text.data() + text.size();
  return is_whole_text && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

bool is_float(std::string_view text) {
  // A code such as "12E4" is a name.
  return number_in(text) &&
         (text.find('.') != std::string::npos || text.find("e-") != std::string::npos);
}

bool is_nan(std::string_view text) { return text == "nan" || text == "NaN"; }

std::optional<Names> list_in(std::string_view cell) {
  if (!cell.starts_with('[') || !cell.ends_with(']')) return std::nullopt;
  std::optional<Names> items = json_list(cell);
  return items ? items : python_list(cell);
}

Names labels_in(std::string_view cell, std::string_view separator) {
  Names labels = list_in(cell).value_or(split(cell, separator));
  std::ranges::transform(labels, labels.begin(), normalized);
  std::erase(labels, "");
  return labels;
}

bool are_flags(const Names& items) {
  return std::ranges::all_of(items,
                             [](const std::string& item) { return item == "0" || item == "1"; });
}

}  // namespace tasks::classification
