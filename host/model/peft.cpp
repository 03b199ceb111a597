#include "host/model/peft.hpp"

#include <trainhost/classifier.h>

#include <cmath>
#include <set>

#include "host/config/tables.hpp"
#include "host/model/generation_config.hpp"
#include "host/model/huggingface.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kA = ".lora_A.weight";
constexpr std::string_view kB = ".lora_B.weight";

// Every other key of the config turns on a variant of LoRA, unless it is null, false or empty.
bool is_plain(const std::string& key, const Json& value) {
  if (key == "peft_type") return value == "LORA";
  // The other initialisers, such as PiSSA, also change the base's weights.
  if (key == "init_lora_weights") {
    return value.is_boolean() || value == "gaussian" || value == "eva" || value == "orthogonal";
  }
  static const std::vector<std::string> known = split(
      "auto_mapping base_model_name_or_path bias ensure_weight_tying eva_config exclude_modules "
      "fan_in_fan_out inference_mode layers_pattern layers_to_transform lora_alpha lora_dropout "
      "megatron_core modules_to_save peft_version qalora_group_size r revision runtime_config "
      "target_modules task_type use_rslora",
      ' ');
  return value.empty() || value == false || std::ranges::count(known, key) > 0 ||
         key.starts_with("unsloth");
}

// The name that one of an adapter's tensors has in the model.
std::string name_in_model(std::string name) {
  constexpr std::string_view kWrapped = ".base_layer";
  if (const size_t place = name.find(kWrapped); place != std::string::npos)
    name.erase(place, kWrapped.size());
  return name.substr(PeftAdapter::kPrefix.size());
}

// A model's file may have the name with or without the prefix of its class, such as "transformer.".
std::string spelling_in(const SavedTensors& base, const std::string& name) {
  if (base.entries().contains(name)) return name;
  const auto shortened = [](const std::string& each) { return each.substr(each.find('.') + 1); };
  for (const auto& [stored, entry] : base.entries()) {
    if (stored == shortened(name) || shortened(stored) == name) return stored;
  }
  return name;
}

}  // namespace

PeftAdapter::PeftAdapter(fs::path folder)
    : folder_(std::move(folder)),
      config_{{"peft_type", nullptr}, {"r", 8}, {"lora_alpha", 8}, {"lora_dropout", 0}} {
  config_.update(object_in(folder_ / kConfig));
  for (const auto& [key, value] : config_.items()) {
    const bool needs_number = key == "r" || key == "lora_alpha" || key == "lora_dropout";
    if (!is_plain(key, value) || (needs_number && !value.is_number())) {
      refuse("its {} sets {} = {}, which trainhost does not implement", kConfig, one_line(key),
             json_text(value));
    }
  }
  // Rank-stabilised LoRA divides alpha by the root of the rank, and not by the rank.
  if (member(config_, "use_rslora") == true) {
    config_["lora_alpha"] =
        config_["lora_alpha"].get<double>() * std::sqrt(config_["r"].get<double>());
  }
  if (!fs::exists(weight_file())) {
    refuse(
        "it has no {}, and pickled weights are never loaded, since they can run code. If you "
        "trust them, load the adapter with peft and save it again.",
        kWeights);
  }
  read_modules();
}

void PeftAdapter::read_modules() {
  const SavedTensors tensors({weight_file()});
  const auto has_rank = [&](const std::string& name, size_t axis) {
    const auto found = tensors.entries().find(name);
    return found != tensors.entries().end() && found->second.shape.size() == 2 &&
           config_["r"] == found->second.shape[axis];
  };
  std::set<std::string> modules;
  for (const auto& [name, entry] : tensors.entries()) {
    const bool is_factor = name.ends_with(kA) || name.ends_with(kB);
    if (!name.starts_with(kPrefix) || (!is_factor && name.find(".lora_") != std::string::npos)) {
      refuse("its {} has {}, which trainhost does not implement", kWeights, one_line(name));
    }
    if (!is_factor) continue;
    const std::string module = name.substr(0, name.size() - kA.size());
    if (!has_rank(module + std::string(kA), 0) || !has_rank(module + std::string(kB), 1)) {
      refuse("its {} lacks two factors of rank {} for {}", kWeights, json_text(config_["r"]),
             one_line(module));
    }
    modules.insert(name_in_model(module));
  }
  if (modules.empty()) refuse("its {} has no adapter", kWeights);
  config_["modules"] = modules;
}

std::string PeftAdapter::base() const {
  // transformers looks for the model beside its adapter first.
  const std::string weights = HuggingFaceFolder::kWeights;
  if (fs::exists(folder_ / weights) || fs::exists(folder_ / (weights + ".index.json")))
    return folder_;
  const Json& given = member(config_, "base_model_name_or_path");
  const std::string name = given.is_string() ? given.get<std::string>() : "";
  if (!name.empty() && fs::exists(fs::path(name) / HuggingFaceFolder::kConfig))
    return resolve_path(".", name);
  if (name.empty() || name.starts_with('/') || name.starts_with('.') ||
      std::ranges::count(name, '/') > 1) {
    refuse(
        "its {} has base_model_name_or_path = {}, where there is no model. Set that to the "
        "model's folder, or to its name on the Hub.",
        kConfig, json_text(given));
  }
  const Json& revision = member(config_, "revision");
  return fmt::format("{}{}{}", kHubPrefix, name,
                     revision.is_string() ? "@" + revision.get<std::string>() : "");
}

Json PeftAdapter::labels(const std::string& kind, int64_t rows, const Json& of_base) const {
  if (member(config_, "task_type") != (kind == TH_TOKEN_CLASSIFIER ? "TOKEN_CLS" : "SEQ_CLS"))
    return of_base;
  if (fs::exists(folder_ / kLabels)) return object_in(folder_ / kLabels);
  if (std::ssize(member(of_base, "id2label")) == rows) return of_base;
  Json labels;
  for (int64_t row = 0; row < rows; ++row)
    labels["id2label"][std::to_string(row)] = fmt::format("LABEL_{}", row);
  return labels;
}

fs::path PeftAdapter::tokenizer_beside(const fs::path& base, const Cache& cache) const {
  std::map<std::string, fs::path> files;
  for (const fs::path& file : HuggingFaceFolder::tokenizer_files_in(folder_))
    files[file.filename()] = file;
  if (files.empty()) return base;
  for (const char* name : {HuggingFaceFolder::kConfig, kGenerationConfigFile}) {
    if (fs::exists(base / name)) files.emplace(name, base / name);
  }
  Json key{{"for", "an adapter's tokenizer"}};
  for (const auto& [name, file] : files) key[name] = cache.content_hash(file);
  return cache.folder(key, [&](const fs::path& draft) {
    for (const auto& [name, file] : files) File::create(draft / name).write(read_file(file));
  });
}

void PeftAdapter::lay_over(SavedTensors& base, const std::vector<std::string>& others) {
  base.lay_over(weight_file(),
                [&](const std::string& name) { return spelling_in(base, name_in_model(name)); });
  for (const std::string& module : others) {
    const std::string weight = spelling_in(base, module + ".weight");
    const auto shape_of = [&](std::string_view factor) {
      return base.entries().at(module + std::string(factor)).shape;
    };
    if (!base.entries().contains(weight) ||
        base.entries().at(weight).shape != th::Shape{shape_of(kB)[0], shape_of(kA)[1]}) {
      refuse("it has an adapter for {}, which is no linear layer that its base model stores",
             one_line(module));
    }
    merged_[weight] = module;
  }
}

th::Tensor PeftAdapter::merge(const std::string& name,
                              const std::function<th::Tensor(const std::string&)>& read) const {
  const auto found = merged_.find(name);
  if (found == merged_.end()) return read(name);
  const double scale = config_["lora_alpha"].get<double>() / config_["r"].get<double>();
  return read(name).call("addmm", read(found->second + std::string(kB)),
                         read(found->second + std::string(kA)), th::keyword("alpha", scale));
}

}  // namespace trainhost
