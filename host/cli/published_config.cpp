#include "host/cli/published_config.hpp"

#include <trainhost/classifier.h>

namespace trainhost {
namespace {

Json usual_task(const Pretrained& model, const Arguments& arguments) {
  for (const auto& [kind, task] : {std::pair{TH_SEQUENCE_CLASSIFIER, "classification"},
                                   {TH_TOKEN_CLASSIFIER, "token_classification"}}) {
    if (!model.classifier(kind, task).labels.is_null()) return {{task, Json::object()}};
  }
  const Json& plugin = nested_member(model.tables(), "model.plugin");
  if (plugin != "transformer") return {{plugin == "bert" ? "mlm" : "clm", Json::object()}};
  return {{"translation",
           {{"from", arguments.text("from").value_or("source")},
            {"to", arguments.text("to").value_or("target")}}}};
}

}  // namespace

bool names_published_model(const std::string& operand) {
  const fs::path folder = operand;
  return operand.starts_with(kHubPrefix) || fs::exists(folder / HuggingFaceFolder::kConfig) ||
         fs::exists(folder / "adapter_config.json");
}

Document config_starting_from(const std::string& operand) {
  const bool is_on_hub = operand.starts_with(kHubPrefix);
  const Json config{
      {"run", {{"name", "model"}}},
      {"model", {{"init", is_on_hub ? operand : resolve_path(".", operand).string()}}}};
  return Document::from_resolved(config, operand);
}

void add_usual_task(Document& document, const Pretrained& model, const Arguments& arguments) {
  const Json& root = document.root();
  const bool has_task = root.contains("task");
  if (!root.contains("data")) document.replace("data", {{"none", {{"plugin", "text"}}}});
  if (!has_task) document.replace("task", usual_task(model, arguments));
}

}  // namespace trainhost
