// Finds a row's fields by name, whatever their case.
#pragma once

#include "common/rows/reader.hpp"

namespace rows {

// The field with this name, or null.
const Json* find_field(const Json& row, std::string_view name);

// The field with this name, or at this dotted path, such as "turns.0.text". If there is none, the
// error lists the fields that there are, and advises setting `option` if one is given.
const Json& field_of(const Json& row, std::string_view path, const textio::Position& position,
                     std::string_view option = "");

// The text of the field `path`, whose value is `value`, or nothing if that is null. Numbers and
// booleans are spelt as in JSON.
std::optional<std::string> text_in(const Json& value, std::string_view path,
                                   const textio::Position& position);

// Formats names as "'a', 'b'", shortened to fit in a message.
std::string list_names(const Names& names);

}  // namespace rows
