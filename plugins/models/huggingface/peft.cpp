#include "models/huggingface/peft.hpp"

#include <fmt/format.h>

#include <set>

#include "models/huggingface/weights.hpp"
#include "models/lora/names.hpp"

namespace models::huggingface {
namespace {

using NameSet = std::set<std::string>;

constexpr const char* kA = ".lora_A.weight";
constexpr const char* kB = ".lora_B.weight";

std::string module_of(const std::string& parameter) {
  return parameter.substr(0, parameter.rfind('.'));
}

bool is_in_layer(const std::string& name) { return name.find(".layers.") != std::string::npos; }

bool matches_any(const std::string& target, const NameSet& modules) {
  return std::ranges::any_of(modules,
                             [&](const std::string& each) { return lora::matches(target, each); });
}

// The full name of a module in one of the family's layers, or nothing if it is none of those. The
// class that an adapter was made for may have put a prefix before that name, or left one out.
std::optional<std::string> module_in_layer(const Family& family, const std::string& stored) {
  const size_t digits = stored.find_first_of("0123456789");
  if (digits == std::string::npos) return std::nullopt;
  const std::string layer = stored.substr(digits, stored.find('.', digits) - digits);
  for (const Module& module : family.modules) {
    for (std::string name : module.theirs) {
      const size_t place = name.find("{}");
      if (place == std::string::npos) continue;
      name.replace(place, 2, layer);
      if (lora::matches(name, stored) || lora::matches(stored, name)) return name;
    }
  }
  return std::nullopt;
}

// The config's own short names, if they are all that chose the modules.
NameSet targets_for(const NameSet& modules, const Json& adapter) {
  const Json listed = adapter.value("target_modules", Json());
  if (!listed.is_array() || !adapter.value("layers_to_transform", Json()).empty() ||
      !adapter.value("exclude_modules", Json()).empty()) {
    return modules;
  }
  NameSet targets;
  for (const Json& target : listed) {
    if (target.is_string() && matches_any(target, modules)) targets.insert(target);
  }
  for (const std::string& module : modules) {
    const auto selects = [&](const std::string& target) { return lora::matches(target, module); };
    if (std::ranges::none_of(targets, selects)) targets.insert(module);
  }
  return targets;
}

// peft gives a module in modules_to_save a copy of its own. A head that was tied to the embeddings
// then keeps the old table, which the adapter's file does not say.
void check_saved_embeddings(const Family& family, const Json& base, const Json& adapter) {
  if (family.tied.empty() || !is_tied(family, base) ||
      adapter.value("ensure_weight_tying", Json()) == true) {
    return;
  }
  const auto is_saved = [saved =
                             adapter.value("modules_to_save", Json())](const std::string& name) {
    return std::ranges::any_of(saved, [&](const Json& each) {
      return each.is_string() && lora::matches(each, module_of(name));
    });
  };
  if (is_saved(family.tied.front()) && std::ranges::count_if(family.tied, is_saved) == 1) {
    throw th::InputError(
        "its modules_to_save has the embeddings but not the head that is tied to them, which "
        "trainhost does not implement");
  }
}

// The module that an adapter belongs to, if the family has one for just that adapter.
std::optional<Module> counterpart(const Family& family, const lora::Site& site) {
  for (Module module : counterparts(family, site.linear)) {
    if ((module.theirs.size() > 1) != site.part.has_value()) continue;
    module.theirs = {module.theirs.at(site.part.value_or(0))};
    return module;
  }
  return std::nullopt;
}

// For each adapted module, the fewest of its last parts that name none of the others.
NameSet shortest_targets(const NameSet& adapted, const NameSet& others) {
  NameSet targets;
  for (const std::string& module : adapted) {
    size_t dot = module.rfind('.');
    while (dot != std::string::npos && matches_any(module.substr(dot + 1), others)) {
      dot = module.rfind('.', dot - 1);
    }
    targets.insert(module.substr(dot + 1));
  }
  return targets;
}

class PeftWriter {
 public:
  PeftWriter(const Family& family, const ModelSpec& spec, const Weights& weights,
             const th_weight_sink& sink)
      : family_(&family), spec_(&spec), weights_(&weights), sink_(sink) {}

  // An adapter that covers several of transformers' modules gives each a copy of its A.
  void add_adapter(const lora::Site& site) {
    const auto& [declared, whole] = weights_->at(site.b());
    const Module module = module_for(site, declared.sections.size());
    const int64_t heads = spec_->first_stack().layers.front().attention.heads.count;
    const th::Tensor b = module.layout == Layout::kByHead ? regrouped(whole, 3, heads) : whole;
    is_transposed_ = module.layout == Layout::kTransposed;
    int64_t first = 0;
    for (size_t i = 0; i < module.theirs.size(); ++i) {
      const int64_t rows = module.theirs.size() == 1 ? b.shape()[0] : declared.sections.at(i);
      write(module.theirs[i] + kA, weights_->at(site.a()).value);
      write(module.theirs[i] + kB, b.call("narrow", 0, std::exchange(first, first + rows), rows));
      adapted_.insert(module.theirs[i]);
    }
  }

  // peft loads a module in modules_to_save whole, so one parameter takes the module's other along.
  void add_changed(const std::string& name, const th::Tensor& value) {
    if (is_in_layer(name) && value.shape().size() > 1) {
      throw th::InputError(name + " is not the base model's");
    }
    changed_[name] = value;
    for (const char* leaf : {".weight", ".bias"}) {
      const auto other = weights_->find(module_of(name) + leaf);
      if (other != weights_->end()) changed_.emplace(other->first, other->second.value);
    }
  }

  // Writes the changed parameters, and returns the config.
  Json finish() {
    NameSet saved;
    for (const auto& [name, value] : changed_) {
      const std::string theirs = counterparts(*family_, name).at(0).theirs[0];
      if (adapted_.contains(module_of(theirs)))
        throw th::InputError(name + " is not the base model's");
      // As peft stores a resized table: under all its names, and not as a copy, which would untie
      // it.
      if (spec_->stacks().back()->head.tied && std::ranges::count(family_->tied, theirs) > 0) {
        for (const std::string& each : family_->tied) write(each, value);
        continue;
      }
      write_parameter(*family_, *spec_, name, weights_->at(name).declared.sections, value, sink_);
      // peft goes by a module's name in the code, which for GPT-NeoX's head depends on the version.
      for (const Module& module : counterparts(*family_, name)) {
        if (module.theirs[0] != theirs) write(module.theirs[0], value);
        if (theirs.ends_with(".weight")) saved.insert(module_of(module.theirs[0]));
      }
    }
    const LoraSpec& lora = spec_->lora;
    const double alpha = lora.scale * static_cast<double>(lora.rank);
    return {{"r", lora.rank},
            {"lora_alpha",
             std::abs(alpha - std::round(alpha)) < 1e-9 ? Json(std::llround(alpha)) : Json(alpha)},
            {"lora_dropout", lora.dropout},
            {"target_modules", shortest_targets(adapted_, modules_without_adapters())},
            {"modules_to_save", saved},
            {"fan_in_fan_out", is_transposed_}};
  }

 private:
  // `sections` is the number of projections that the adapter covers.
  Module module_for(const lora::Site& site, size_t sections) const {
    for (const Module& module : counterparts(*family_, site.linear)) {
      if (!site.part && module.theirs.size() == sections) return module;
    }
    if (const std::optional<Module> module = counterpart(*family_, site)) return *module;
    throw th::InputError(fmt::format("{} has no module for the adapter {}{}", family_->architecture,
                                     site.name(),
                                     site.part ? ", which takes lora_fused = true" : ""));
  }

  void write(const std::string& name, const th::Tensor& value) const {
    th::check(sink_.write(sink_.context, name.c_str(), value.get()));
  }

  NameSet modules_without_adapters() const {
    NameSet modules;
    for (const auto& [name, weight] : *weights_) {
      for (const Module& module : counterparts(*family_, module_of(name))) {
        modules.insert(module.theirs.begin(), module.theirs.end());
      }
    }
    std::erase_if(modules, [&](const std::string& name) { return adapted_.contains(name); });
    return modules;
  }

  const Family* family_;
  const ModelSpec* spec_;
  const Weights* weights_;
  th_weight_sink sink_;
  NameSet adapted_;
  std::map<std::string, th::Tensor> changed_;
  bool is_transposed_ = false;
};

}  // namespace

bool fuses_projections(const Family& family) {
  return std::ranges::any_of(family.modules, [](const Module& module) {
    return module.ours.ends_with(".qkv") && module.theirs.size() == 1;
  });
}

void read_peft_config(th_string base, th_string adapter, const th_sink* result) {
  const Json config = Json::parse(th::view(base));
  const Json settings = Json::parse(th::view(adapter));
  const Family& family = *family_of(config);
  check_saved_embeddings(family, config, settings);
  NameSet modules;
  Names others;
  for (const std::string& stored : settings.at("modules").get<Names>()) {
    if (const std::optional<std::string> name = module_in_layer(family, stored)) {
      modules.insert(*name);
    } else {
      others.push_back(stored);
    }
  }
  Json options = Json::object();
  if (!modules.empty()) {
    options = {{"lora_rank", settings.at("r")},
               {"lora_alpha", settings.at("lora_alpha")},
               {"lora_dropout", settings.at("lora_dropout")},
               {"lora_targets", targets_for(modules, settings)}};
  }
  th::write(result, Json{{"options", options}, {"others", others}}.dump());
}

th::Tensor read_factor(const Family& family, const Json& config, const std::string& name,
                       const th_weight_source& stored) {
  const lora::Site site = lora::Site::of_factor(name).value_or(lora::Site());
  const std::optional<Module> module = counterpart(family, site);
  if (!module) return {};
  if (name == site.a()) return find_stored(family, module->theirs[0] + kA, stored);
  const th::Tensor b = find_stored(family, module->theirs[0] + kB, stored);
  return b && module->layout == Layout::kByHead ? regrouped(b, config.at("num_attention_heads"), 3)
                                                : b;
}

void write_peft(const ModelSpec& spec, const Weights& weights, th_string base,
                const th_weight_source& changed, const th_sink* adapter,
                const th_weight_sink& sink) {
  const Family& family = *family_of(Json::parse(th::view(base)));
  PeftWriter writer(family, spec, weights, sink);
  for (const auto& [name, weight] : weights) {
    if (const std::optional<lora::Site> site = lora::Site::of_factor(name)) {
      if (name == site->a()) writer.add_adapter(*site);
      continue;
    }
    // Such as the head that a translator's encoder has only for mlm.
    if (counterparts(family, name).empty()) continue;
    const char* wanted = name.c_str();
    const th::Tensor value = th::Tensor::from(
        [&](th_tensor** found) { th::check(changed.read(changed.context, wanted, found)); });
    if (value) writer.add_changed(name, value);
  }
  th::write(adapter, writer.finish().dump());
}

}  // namespace models::huggingface
