#include "host/support/metrics.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {

std::string describe(const Counters& counters) {
  std::vector<std::string> parts;
  for (const auto& [what, count] : counters) {
    parts.push_back(fmt::format("{} {}", with_commas(count), what));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

Json to_json(const std::map<std::string, Mean>& means) {
  Json all = Json::object();
  for (const auto& [name, mean] : means) all[name] = {mean.sum, mean.count};
  return all;
}

void add_means(std::map<std::string, Mean>& means, const Json& more) {
  for (const auto& [name, mean] : more.items()) means[name] += {mean[0], mean[1]};
}

}  // namespace trainhost
