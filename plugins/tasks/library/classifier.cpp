#include "tasks/library/classifier.hpp"

#include <nlohmann/json.hpp>

namespace tasks {

using Json = nlohmann::json;

HeadLabels HeadLabels::from_json(std::string_view text) {
  const Json parsed = Json::parse(text);
  const Json& by_row = parsed.at("id2label");
  HeadLabels labels;
  while (by_row.contains(std::to_string(labels.names.size()))) {
    labels.names.push_back(by_row[std::to_string(labels.names.size())]);
  }
  if (const Json type = parsed.value("problem_type", Json()); type.is_string()) {
    labels.problem_type = type;
  }
  return labels;
}

std::string HeadLabels::to_json() const {
  Json made;
  for (size_t row = 0; row < names.size(); ++row)
    made["id2label"][std::to_string(row)] = names[row];
  if (!problem_type.empty()) made["problem_type"] = problem_type;
  if (max_length > 0) made["max_length"] = max_length;
  return made.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tasks
