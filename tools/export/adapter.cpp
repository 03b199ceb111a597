#include "tools/export/adapter.hpp"

#include <trainhost/classifier.h>

#include "host/support/messages.hpp"

namespace trainhost {
namespace {

constexpr const char* kAdvice = "Leave out --adapter to export the whole model";

std::unique_ptr<Pretrained> open_base(const Experiment& experiment,
                                      std::optional<std::string> location) {
  std::set<fs::path> runs;
  while (location) {
    std::unique_ptr<Pretrained> found;
    try {
      found = std::make_unique<Pretrained>(*location, experiment);
    } catch (const th::InputError& error) {
      refuse(
          "an adapter is checked against its base model, but {} cannot be read: {}\n"
          "If the base is elsewhere now, name it with --base.",
          *location, error.what());
    }
    if (found->adapter() != nullptr) {
      location = found->adapter()->base();
      if (location == found->folder()) {
        refuse("{} holds both an adapter and its base. Name the base alone with --base.",
               *location);
      }
    } else if (!found->is_huggingface()) {
      const Json& init = nested_member(found->tables(), "model.init");
      if (init.is_null() || !runs.insert(found->folder()).second) break;
      location = init;
    } else {
      return found;
    }
  }
  refuse(
      "an adapter needs a Hugging Face model as its base, and this run began from none. {}, or "
      "export the run that it began from and name that with --base.",
      kAdvice);
}

// Those that only training reads, and those whose effect shows in the weights.
bool may_differ_from_base(const std::string& option) {
  return option.starts_with("lora_") || option.starts_with("init_") ||
         option.find("drop") != std::string::npos ||
         std::set<std::string>{"preset",  "family", "min_layers",       "ignore_spans",
                               "context", "tied",   "zero_init_outputs"}
             .contains(option);
}

std::string module_of(const std::string& tensor) { return tensor.substr(0, tensor.rfind('.')); }

}  // namespace

ExportedAdapter::ExportedAdapter(const Experiment& experiment, const Predictor& predictor,
                                 const std::optional<std::string>& base)
    : predictor_(&predictor) {
  if (!predictor.model().has_adapters()) {
    refuse("this run has no adapters: that takes model.lora_rank. {}.", kAdvice);
  }
  base_ = open_base(experiment, base ? base : experiment.init());
  check_same_options();
}

void ExportedAdapter::refuse_because(std::string_view reason) const {
  refuse("this model is no longer {} with an adapter: {}. {}.", base_->location(), reason, kAdvice);
}

void ExportedAdapter::check_same_options() const {
  const Json ours = predictor_->model().plugin().section().plugin_options();
  const Json theirs = base_->experiment().section("model").plugin_options();
  for (const Json& options : {ours, theirs}) {
    for (const auto& [key, value] : options.items()) {
      if (may_differ_from_base(key) || member(ours, key) == member(theirs, key)) continue;
      refuse_because(fmt::format("model.{} is {}, and not {}", key, json_text(member(ours, key)),
                                 json_text(member(theirs, key))));
    }
  }
}

th::Tensor ExportedAdapter::value_if_changed(const Parameter& parameter) const {
  const th::Parameter& declared = parameter.declared;
  const std::optional<Pretrained::Weight> stored = base_->weight(declared.name);
  if (!stored) return parameter.value;
  th::Tensor theirs = uninitialized(stored->shape, TH_F32, Place::kCpu);
  stored->read(0, theirs.elements<float>());
  // The base may have further rows: for positions beyond our context, or to pad the vocabulary.
  const int64_t rows = declared.shape[0];
  if (rows <= stored->shape[0]) {
    const th::Tensor same_rows = theirs.call("narrow", 0, 0, rows);
    if (same_rows.shape() != declared.shape) refuse_because(declared.name + " has another shape");
    if (same_rows.call("ne.Tensor", parameter.value).call("any").item() == 0) return {};
    same_rows.call("copy_", parameter.value);
    return theirs;
  }
  if (declared.rows != TH_ROWS_TOKENS) refuse_because(declared.name + " has more rows");
  note("{} has new tokens: call the base's resize_token_embeddings({}) before loading the adapter",
       declared.name, rows);
  return parameter.value;
}

NamedTensors ExportedAdapter::convert() {
  const Instance& model = predictor_->model().plugin();
  const std::optional<th_peft> table = model.extension<th_peft>(TH_PEFT);
  if (!table) refuse("the adapters of the {} cannot be written for peft", model.title());
  std::map<std::string, th::Tensor> changed;
  for (const Parameter& each : predictor_->parameters().all()) {
    if (!each.belongs_to_task) changed[each.declared.name] = value_if_changed(each);
  }
  auto read = [&](const char* name, th_tensor** value) { *value = changed.at(name).release(); };
  NamedTensors tensors;
  auto keep = [&](const char* name, th_tensor* value) {
    tensors.emplace_back(converted_.emplace_back(name), th::Tensor::share(value));
  };
  const th_weight_source source{&read, th::callback_of(read)};
  const th_weight_sink sink{&keep, th::callback_of(keep)};
  const std::string base = read_file(base_->folder() / HuggingFaceFolder::kConfig);
  try {
    config_ = Json::parse(th::collect<std::string>([&](const th_sink* text) {
      model.call("write", table->write, th::borrow(base), &source, text, &sink);
    }));
  } catch (const th::InputError& error) {
    refuse_because(error.what());
  }
  return tensors;
}

// A classifier drops some of the model's modules, and adds its own.
Json ExportedAdapter::saved_modules(const NamedTensors& tensors) const {
  std::set<std::string> modules;
  for (const auto& tensor : tensors) {
    const std::string& name = tensor.first;
    const std::string module = module_of(name);
    for (const std::string saved : config_.at("modules_to_save")) {
      if (module.ends_with(saved)) modules.insert(saved);
    }
    if (std::ranges::any_of(converted_,
                            [&](const std::string& each) { return name.ends_with(each); }))
      continue;
    // peft saves a head's outer module by itself, as with RoBERTa's "classifier.dense".
    modules.insert(std::ranges::count(module, '.') == 1 ? module_of(module) : module);
  }
  return modules.empty() ? Json() : Json(modules);
}

const char* ExportedAdapter::task_type(const std::optional<ExportedClassifier>& classifier) const {
  if (classifier) return classifier->head().kind == TH_TOKEN_CLASSIFIER ? "TOKEN_CLS" : "SEQ_CLS";
  const uint32_t abilities = predictor_->model().info().abilities;
  if (abilities == TH_MODEL_BIDIRECTIONAL) return nullptr;
  return abilities == TH_MODEL_CAUSAL ? "CAUSAL_LM" : "SEQ_2_SEQ_LM";
}

void ExportedAdapter::write(NamedTensors tensors,
                            const std::optional<ExportedClassifier>& classifier, th_dtype dtype,
                            const fs::path& folder) const {
  Json config{{"peft_type", "LORA"},
              {"task_type", nullptr},
              {"base_model_name_or_path", base_->location()},
              {"revision", nullptr},
              {"inference_mode", true},
              {"bias", "none"}};
  if (const char* type = task_type(classifier)) config["task_type"] = type;
  if (base_->location().starts_with(kHubPrefix)) {
    const std::string address = base_->location().substr(kHubPrefix.size());
    const size_t at = address.find('@');
    config["base_model_name_or_path"] = address.substr(0, at);
    if (at != std::string::npos) config["revision"] = address.substr(at + 1);
  }
  config.update(config_);
  config["modules_to_save"] = saved_modules(tensors);
  write_json_file(folder / PeftAdapter::kConfig, config);
  for (auto& [name, tensor] : tensors) name.insert(0, PeftAdapter::kPrefix);
  write_tensors(tensors, dtype, folder / PeftAdapter::kWeights);
  if (!classifier) return;
  Json labels = classifier->head().labels;
  labels.erase("max_length");
  write_json_file(folder / PeftAdapter::kLabels, labels);
}

}  // namespace trainhost
