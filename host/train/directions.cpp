#include "host/train/directions.hpp"

#include "host/data/dataset.hpp"
#include "host/support/error.hpp"

namespace trainhost {
namespace {

using Names = std::vector<std::string>;

std::set<Direction> pairs_of(const Section& task) {
  const Names from = task.find<Names>("from").value_or(Names());
  const Names to = task.find<Names>("to").value_or(Names());
  if (from.empty() != to.empty()) task.refuse(to.empty() ? "from" : "to", "needs both from and to");
  std::set<Direction> all;
  for (const std::string& source : from) {
    for (const std::string& target : to) {
      if (source != target) all.insert({source, target});
    }
  }
  if (!task.has("pairs")) return all;
  std::set<Direction> picked;
  for (const Json& pair : task["pairs"]) {
    const Direction direction{pair[0], pair[1]};
    if (!from.empty() && !all.contains(direction)) {
      task.refuse("pairs", fmt::format("has {}, which from and to do not give", direction.label()));
    }
    picked.insert(direction);
  }
  return picked;
}

}  // namespace

std::vector<std::string> data_names(const Section& task) {
  std::set<std::string> names;
  for (const auto& [key, value] : task["data"].items()) {
    names.insert(task["data"].is_object() ? key : value.get<std::string>());
  }
  return {names.begin(), names.end()};
}

std::vector<Direction> directions_of(const Section& task, const Experiment& experiment) {
  std::set<Direction> directions;
  if (task.has("from") || task.has("to") || task.has("pairs")) {
    if (task.has("langs")) task.refuse("langs", "cannot go with from, to or pairs");
    directions = pairs_of(task);
    if (directions.empty()) {
      task.refuse("", "has no pair of unequal languages in from, to and pairs");
    }
  } else if (task.has("langs")) {
    for (const std::string& language : task.get<Names>("langs")) directions.insert({language});
  } else {
    for (const std::string& name : data_names(task)) {
      for (const std::string& language : languages_in(experiment["data." + name])) {
        directions.insert({language});
      }
    }
  }
  if (directions.empty()) directions.insert({""});
  return {directions.begin(), directions.end()};
}

}  // namespace trainhost
