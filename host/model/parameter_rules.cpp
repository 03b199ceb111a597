#include "host/model/parameter_rules.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

std::vector<Parameter*> matching(Parameters& parameters, const std::string& glob,
                                 const ConfigTable& table, const char* key) {
  std::vector<Parameter*> found = parameters.matching(glob);
  if (found.empty()) {
    table.refuse(key,
                 fmt::format("has '{}', which matches no parameter. See check --verbose.", glob));
  }
  return found;
}

void set_precision(const std::vector<Parameter*>& parameters, Precision precision) {
  constexpr std::array<th_dtype, 3> kDtypes{TH_F32, TH_BF16, TH_F16};
  for (Parameter* each : parameters) {
    if (each->belongs_to_task || each->declared.role == TH_ROLE_BUFFER) continue;
    each->dtype = kDtypes.at(static_cast<size_t>(precision));
  }
}

}  // namespace

void freeze_parameters(Parameters& parameters, const ModelConfig& config) {
  for (const std::string& glob : config.freeze) {
    for (Parameter* each : matching(parameters, glob, config, "freeze")) each->is_trainable = false;
  }
}

void set_parameter_dtypes(Parameters& parameters, const TrainConfig& config) {
  set_precision(parameters.matching("*"), config.precision);
  std::vector<std::pair<std::string, Precision>> rules;
  for (const auto& [glob, name] : config.precision_rules.items()) {
    const std::optional<Precision> precision = parse_choice<Precision>(name);
    if (!precision) {
      config.refuse("precision_rules",
                    fmt::format("gives '{}' {}, not fp32, bf16 or fp16", glob, name.dump()));
    }
    rules.emplace_back(glob, *precision);
  }
  // The longest glob wins.
  std::ranges::stable_sort(rules, {}, [](const auto& rule) { return rule.first.size(); });
  for (const auto& [glob, precision] : rules) {
    set_precision(matching(parameters, glob, config, "precision_rules"), precision);
  }
}

}  // namespace trainhost
