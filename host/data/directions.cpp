#include "host/data/directions.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

using Names = std::vector<std::string>;

std::set<Direction> pairs_of(const TaskConfig& task) {
  const Names from = task.from.value_or(Names());
  const Names to = task.to.value_or(Names());
  if (from.empty() != to.empty()) task.refuse(to.empty() ? "from" : "to", "needs both from and to");
  std::set<Direction> all;
  for (const std::string& source : from) {
    for (const std::string& target : to) {
      if (source != target) all.insert({source, target});
    }
  }
  if (!task.pairs) return all;
  std::set<Direction> picked;
  for (const auto& [source, target] : *task.pairs) {
    const Direction direction{source, target};
    if (!from.empty() && !all.contains(direction)) {
      task.refuse("pairs", fmt::format("has {}, which from and to do not give", direction.label()));
    }
    picked.insert(direction);
  }
  return picked;
}

}  // namespace

std::vector<Direction> directions_of(const TaskConfig& task,
                                     const std::set<std::string>& data_languages) {
  std::set<Direction> directions;
  if (task.from || task.to || task.pairs) {
    if (task.langs) task.refuse("langs", "cannot go with from, to or pairs");
    directions = pairs_of(task);
    if (directions.empty()) {
      task.refuse("", "has no pair of unequal languages in from, to and pairs");
    }
  } else if (task.langs) {
    for (const std::string& language : *task.langs) directions.insert({language});
  } else {
    for (const std::string& language : data_languages) directions.insert({language});
  }
  if (directions.empty()) directions.insert({""});
  return {directions.begin(), directions.end()};
}

}  // namespace trainhost
