// Columns that are made of a row's fields, as in "{Body} {Question}".
#pragma once

#include <map>

#include "common/rows/reader.hpp"

namespace rows {

inline constexpr th_option kTemplateOption =
    th::option("template", TH_OPTION_TABLE, nullptr,
               "Columns made of fields, such as {prompt = \"{Body} {Question}\"}");

class Template {
 public:
  // As in Python, "{{" and "}}" are braces.
  explicit Template(std::string_view text);

  const Names& fields() const { return fields_; }
  // A null field renders as empty. Returns nothing if all the template's fields are blank.
  std::optional<std::string> render(const Json& row, const textio::Position& position) const;

 private:
  Names fields_;
  // The text before each field, and after the last.
  Names literals_{""};
};

// Templates by the name of the column that they make.
using Templates = std::map<std::string, Template>;

Templates templates_of(const th::Host& host);

}  // namespace rows
