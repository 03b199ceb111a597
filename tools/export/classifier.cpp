#include "tools/export/classifier.hpp"

#include <trainhost/classifier.h>

#include "tools/export/files.hpp"

namespace trainhost {
namespace {

// The tagger gives a pretrained encoder a space before the first word too. RoBERTa's tokenizer must
// be told to add it.
bool needs_prefix_space(const Predictor& predictor) {
  const Vocabulary& vocabulary = predictor.vocabulary();
  return predictor.model().info().abilities != TH_MODEL_CAUSAL &&
         predictor.lineage().layout_version > 0 && vocabulary.find(TH_TOKEN_END_ONLY) >= 0 &&
         vocabulary.encode(" a", TH_TEXT_CONTINUES) != vocabulary.encode("a");
}

// A tokenizer without a class of its own in transformers follows only this file.
void add_prefix_space_to_pipeline(const fs::path& path) {
  Json pipeline = fs::exists(path) ? Json::parse(read_file(path)) : Json();
  if (member(member(pipeline, "pre_tokenizer"), "type") != "ByteLevel") return;
  pipeline["pre_tokenizer"]["add_prefix_space"] = true;
  write_json_file(path, pipeline);
}

}  // namespace

std::optional<ExportedClassifier> ExportedClassifier::of(const ModelContext& context) {
  std::optional<ExportedClassifier> found;
  for (const Task& task : context.tasks()) {
    std::optional<ClassifierHead> head = task.classifier_head();
    if (task.plugin().table().prompt != nullptr || (head && found)) return std::nullopt;
    if (head) found = ExportedClassifier(context, task, *std::move(head));
  }
  return found;
}

bool ExportedClassifier::convert(Json& config, NamedTensors& weights) const {
  const Predictor& predictor = context_->predictor();
  const auto table =
      predictor.model().plugin().extension<th_huggingface_classifiers>(TH_HUGGINGFACE_CLASSIFIERS);
  if (!table) return false;
  const std::string written = json_text(config);
  const auto ask = [&](auto function, auto... arguments) {
    return th::collect<std::string>([&](const th_sink* answer) {
      th::check(function(th::borrow(written), head_.kind.c_str(), arguments..., answer));
    });
  };
  const std::string architecture = ask(table->class_name);
  if (architecture.empty()) return false;

  for (const Parameter& each : predictor.parameters().all()) {
    const std::string& name = each.declared.name;
    if (!name.starts_with(head_.parameter(""))) continue;
    weights.emplace_back(head_.kind + name.substr(head_.owner.size()), each.value);
  }
  // Another task, such as mlm, has trained the head for tokens.
  const bool keeps_all = context_->tasks().size() > 1;
  for (auto& [name, tensor] : weights) {
    std::string renamed = ask(table->tensor_name, name.c_str());
    if (!renamed.empty() || !keeps_all) name = std::move(renamed);
  }
  std::erase_if(weights, [](const auto& each) { return each.first.empty(); });

  config["architectures"] = {architecture};
  config.update(head_.labels);
  config.erase("max_length");
  for (size_t row = 0; const std::string& label : head_.label_names()) {
    config["label2id"][label] = row++;
  }
  return true;
}

void ExportedClassifier::adjust_tokenizer(const fs::path& folder, Json& config) const {
  const Vocabulary& vocabulary = context_->predictor().vocabulary();
  const th_model_info& model = context_->predictor().model().info();
  const fs::path path = folder / "tokenizer_config.json";
  Json settings = fs::exists(path) ? Json::parse(read_file(path)) : Json::object();
  settings["model_max_length"] = head_.labels.value("max_length", model.context);
  settings.erase("truncation_side");

  // A decoder finds the end of each text in a batch by the padding token of its config.
  const int32_t own_padding = vocabulary.find(TH_TOKEN_PADDING);
  const int32_t padding = own_padding >= 0 ? own_padding : vocabulary.end_token();
  const bool is_decoder = model.abilities == TH_MODEL_CAUSAL;
  if (is_decoder) config["pad_token_id"] = padding;
  if (is_decoder || (own_padding < 0 && member(settings, "pad_token").is_null())) {
    settings["pad_token"] = vocabulary.spellings().at(padding);
  }
  if (head_.kind == TH_TOKEN_CLASSIFIER && needs_prefix_space(context_->predictor())) {
    settings["add_prefix_space"] = true;
    add_prefix_space_to_pipeline(folder / "tokenizer.json");
  }
  write_json_file(path, settings);
}

}  // namespace trainhost
