#include "models/lora/names.hpp"

#include <fmt/format.h>

#include <trainhost/plugin.hpp>

#include "models/huggingface/weights.hpp"

namespace models::lora {
namespace {

using families::Names;

constexpr std::string_view kInLayer = ".layers.";

bool is_sublayer(const std::string& target) {
  return target == "attention" || target == "cross" || target == "mlp";
}

// The names that any family of transformers has for the adapter's projection. No name means
// different things in two families, so a model that belongs to none can use them all.
Names transformers_names(const Site& site) {
  // Separate decoders have their language in their names.
  const std::string stack = site.linear.starts_with("decoder") ? "decoder" : "encoder";
  const std::string linear = stack + site.linear.substr(site.linear.find(kInLayer));
  Names names;
  for (const families::Family& family : families::all()) {
    for (const families::Module& module : huggingface::counterparts(family, linear)) {
      if (module.theirs.size() == 1) {
        names.push_back(module.theirs[0]);
      } else if (site.part) {
        names.push_back(module.theirs.at(*site.part));
      }
    }
  }
  return names;
}

bool selects(const std::string& target, const Site& site) {
  if (is_sublayer(target)) return site.linear.find("." + target + ".") != std::string::npos;
  if (site.linear.find(kInLayer) == std::string::npos) return false;
  return target == "all-linear" ||
         std::ranges::any_of(transformers_names(site),
                             [&](const std::string& name) { return matches(target, name); });
}

}  // namespace

Names parts_of(const std::string& linear) {
  if (linear.ends_with(".qkv")) return {"query", "key", "value"};
  if (linear.ends_with(".key_value")) return {"key", "value"};
  if (linear.ends_with(".up")) return {"gate", "value"};
  return {};
}

std::optional<Site> Site::of_factor(const std::string& parameter) {
  if (!parameter.ends_with(".lora_a") && !parameter.ends_with(".lora_b")) return std::nullopt;
  const std::string name = parameter.substr(0, parameter.rfind('.'));
  const std::string parent = name.substr(0, name.rfind('.'));
  for (size_t part = 0; part < parts_of(parent).size(); ++part) {
    if (Site site{parent, part}; site.name() == name) return site;
  }
  return Site{name};
}

bool is_targeted(const Site& site, const LoraSpec& spec) {
  return spec.rank > 0 && std::ranges::any_of(spec.targets, [&](const std::string& target) {
           return selects(target, site);
         });
}

void check_targets(const Names& parameters, const LoraSpec& spec) {
  if (spec.rank == 0) return;
  std::vector<Site> sites;
  for (const std::string& name : parameters) {
    if (const std::optional<Site> site = Site::of_factor(name)) sites.push_back(*site);
  }
  for (const std::string& target : spec.targets) {
    const auto is_selected = [&](const Site& site) { return selects(target, site); };
    if (is_sublayer(target) || std::ranges::any_of(sites, is_selected)) continue;
    throw th::OptionError(
        "lora_targets",
        fmt::format("has '{}', which is no linear layer in this model's attention or MLP. Give "
                    "transformers' names for those, such as {}, or all-linear",
                    target,
                    spec.is_fused ? "c_attn, query_key_value or qkv_proj" : "q_proj or query"));
  }
}

}  // namespace models::lora
