#include "host/model/parameter_rules.hpp"

#include <cmath>

#include "host/support/error.hpp"
#include "host/support/toml.hpp"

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

// Each matched parameter's rule. `parse` gives nothing for a value that is not as `expected` says.
template <class Rule>
std::map<Parameter*, Rule> resolve_rules(Parameters& parameters, const ConfigTable& table,
                                         const char* key, const Json& rules,
                                         std::optional<Rule> (*parse)(const Json&),
                                         std::string_view expected) {
  std::vector<std::string> globs;
  for (const auto& [glob, value] : rules.items()) globs.push_back(glob);
  std::ranges::stable_sort(globs, {}, &std::string::size);
  std::map<Parameter*, Rule> resolved;
  for (const std::string& glob : globs) {
    const std::optional<Rule> rule = parse(rules[glob]);
    if (!rule) {
      table.refuse(key,
                   fmt::format("gives '{}' {}, not {}", glob, toml_value(rules[glob]), expected));
    }
    for (Parameter* each : matching(parameters, glob, table, key)) resolved[each] = *rule;
  }
  return resolved;
}

bool is_finite_number(const Json& value) {
  return value.is_number() && std::isfinite(value.get<double>());
}

std::optional<double> parse_factor(const Json& value) {
  return is_finite_number(value) && value >= 0 ? std::optional(value.get<double>()) : std::nullopt;
}

struct InitRule {
  th::Init init;
  // The scale is divided by the square root of the inputs, the outputs or their mean.
  std::string fan;

  th::Init for_shape(const th::Shape& shape) const {
    const double outputs = shape.empty() ? 1 : static_cast<double>(shape[0]);
    const double inputs = static_cast<double>(element_count(shape)) / outputs;
    const std::map<std::string, double> fans{
        {"", 1}, {"in", inputs}, {"out", outputs}, {"mean", (inputs + outputs) / 2}};
    return {init.distribution, init.scale / std::sqrt(fans.at(fan))};
  }
};

// A bias has the fans of its layer's matrix.
const th::Shape& shape_for_fans(Parameters& parameters, const Parameter& parameter) {
  const std::string& name = parameter.declared.name;
  const Parameter* matrix = name.ends_with(".bias")
                                ? parameters.find(name.substr(0, name.rfind('.')) + ".weight")
                                : nullptr;
  return (matrix != nullptr ? *matrix : parameter).declared.shape;
}

std::optional<InitRule> parse_init_rule(const Json& table) {
  constexpr std::array kDistributions{std::pair{"constant", TH_INIT_CONSTANT},
                                      std::pair{"normal", TH_INIT_NORMAL},
                                      std::pair{"uniform", TH_INIT_UNIFORM}};
  if (!table.is_object()) return std::nullopt;
  const Json& fan = member(table, "fan");
  if (!fan.is_null() && fan != "in" && fan != "out" && fan != "mean") return std::nullopt;
  if (table.size() != (fan.is_null() ? 1 : 2)) return std::nullopt;
  for (const auto& [name, distribution] : kDistributions) {
    const Json& scale = member(table, name);
    if (is_finite_number(scale) && (scale >= 0 || distribution == TH_INIT_CONSTANT)) {
      return InitRule{{distribution, scale}, table.value("fan", "")};
    }
  }
  return std::nullopt;
}

void set_precision(Parameter& parameter, Precision precision) {
  constexpr std::array<th_dtype, 3> kDtypes{TH_F32, TH_BF16, TH_F16};
  if (parameter.belongs_to_task || parameter.declared.role == TH_ROLE_BUFFER) return;
  parameter.dtype = kDtypes.at(static_cast<size_t>(precision));
}

}  // namespace

void freeze_parameters(Parameters& parameters, const ModelConfig& config) {
  for (const std::string& glob : config.freeze) {
    for (Parameter* each : matching(parameters, glob, config, "freeze")) each->is_trainable = false;
  }
}

void set_initializers(Predictor& predictor, const ModelConfig& config) {
  const bool has_adapters = predictor.model().has_adapters();
  const auto is_adapter = [&](const Parameter& each) {
    return has_adapters && each.is_trainable && !each.is_unfrozen && !each.belongs_to_task;
  };
  for (const auto& [parameter, rule] : resolve_rules(
           predictor.parameters(), config, "init_rules", config.init_rules, parse_init_rule,
           "a table such as {constant = 0}, {uniform = 0.1} or {normal = 1, fan = 'in'}")) {
    if (parameter->declared.role == TH_ROLE_BUFFER || is_adapter(*parameter)) continue;
    const th::Shape& shape = shape_for_fans(predictor.parameters(), *parameter);
    if (shape.size() < 2 && (rule.fan == "in" || rule.fan == "mean")) {
      config.refuse("init_rules",
                    fmt::format("gives '{}' fan = '{}', but it has no inputs to count",
                                parameter->declared.name, rule.fan));
    }
    parameter->declared.init = rule.for_shape(shape);
    parameter->has_init_rule = true;
  }
}

void copy_initializers(const Parameters& from, Parameters& to) {
  for (const Parameter& original : from.all()) {
    if (Parameter* copy = to.find(original.declared.name)) {
      copy->declared.init = original.declared.init;
      copy->has_init_rule = original.has_init_rule;
    }
  }
}

void set_parameter_dtypes(Parameters& parameters, const TrainConfig& config) {
  for (Parameter* each : parameters.matching("*")) set_precision(*each, config.precision);
  const auto parse = +[](const Json& name) { return parse_choice<Precision>(name); };
  for (const auto& [parameter, precision] :
       resolve_rules(parameters, config, "precision_rules", config.precision_rules, parse,
                     "fp32, bf16 or fp16")) {
    set_precision(*parameter, precision);
  }
}

void set_lr_scales(Parameters& parameters, const OptimizerConfig& config) {
  for (const auto& [parameter, scale] : resolve_rules(
           parameters, config, "lr_scale", config.lr_scale, parse_factor, "a number from 0")) {
    parameter->lr_scale = scale;
  }
}

}  // namespace trainhost
