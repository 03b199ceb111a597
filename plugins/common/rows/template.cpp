#include "common/rows/template.hpp"

#include <fmt/format.h>

#include <trainhost/limits.hpp>

#include "common/rows/fields.hpp"
#include "common/unicode.hpp"

namespace rows {

Template::Template(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_escape = rest.starts_with("{{") || rest.starts_with("}}");
    if (is_escape || (rest.front() != '{' && rest.front() != '}')) {
      literals_.back() += rest.front();
      rest.remove_prefix(is_escape ? 2 : 1);
      continue;
    }
    const size_t end = rest.find_first_of("{}", 1);
    if (rest.front() == '}' || end == std::string_view::npos || end == 1 || rest[end] == '{') {
      throw th::OptionError(
          kTemplateOption.name,
          fmt::format("has a brace that encloses no field's name, at '{}'. Double a brace that is "
                      "text.",
                      unicode::excerpt(rest)));
    }
    fields_.emplace_back(rest.substr(1, end - 1));
    literals_.emplace_back();
    rest.remove_prefix(end + 1);
  }
}

std::optional<std::string> Template::render(const Json& row,
                                            const textio::Position& position) const {
  std::string text = literals_.front();
  bool has_content = fields_.empty();
  for (size_t i = 0; i < fields_.size(); ++i) {
    const Json& field = field_of(row, fields_[i], position, kTemplateOption.name);
    const std::string value = text_in(field, fields_[i], position).value_or("");
    has_content |= !unicode::trimmed(value).empty();
    text.append(value).append(literals_[i + 1]);
    if (text.size() > th::kMaxTextBytes) position.fail("the template's text " + th::too_long());
  }
  return has_content ? std::optional(std::move(text)) : std::nullopt;
}

Templates templates_of(const th::Host& host) {
  Templates templates;
  const th_value& table = host.value(kTemplateOption.name);
  for (const th_value& item : std::span(table.items, table.item_count)) {
    if (item.type != TH_VALUE_STRING) {
      throw th::OptionError(kTemplateOption.name,
                            fmt::format("must give '{}' a string", th::view(item.key)));
    }
    templates.emplace(th::view(item.key), Template(th::view(item.text)));
  }
  return templates;
}

}  // namespace rows
