// Files with one JSON object on each line.
#pragma once

#include <nlohmann/json.hpp>
#include <trainhost/dataset.hpp>

#include "datasets/line_reader.hpp"

namespace datasets {

// The object on the next line that is not blank. Blank ones are counted in `sink`.
std::optional<nlohmann::json> next_object(LineReader& lines, const th::RecordSink& sink);

// The field with this name, or at this dotted path, such as "turns.0.text". If there is none, the
// error lists the fields that there are, and advises setting `option`.
const nlohmann::json& field_of(const nlohmann::json& object, std::string_view path,
                               const LineReader& lines, std::string_view option);

// The text in the field `path`, whose value is `value`.
std::string_view string_in(const nlohmann::json& value, std::string_view path,
                           const LineReader& lines);

}  // namespace datasets
