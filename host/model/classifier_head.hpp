#pragma once

#include <vector>

#include "host/support/json.hpp"

namespace trainhost {

// A classifier on a model's hidden states, as th_huggingface_head describes it.
struct ClassifierHead {
  std::string kind;
  // Its parameters' names are this, a dot, and a name such as "head.weight".
  std::string owner;
  // "id2label" and the like. It is null if there is no output layer.
  Json labels;

  std::string parameter(std::string_view name) const { return owner + "." + std::string(name); }

  // The label of each row of the output layer.
  std::vector<std::string> label_names() const {
    std::vector<std::string> names;
    const Json& by_row = member(labels, "id2label");
    while (member(by_row, std::to_string(names.size())).is_string()) {
      names.push_back(by_row[std::to_string(names.size())]);
    }
    return names;
  }
};

}  // namespace trainhost
