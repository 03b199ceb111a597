#include "models/huggingface/classifiers.hpp"

#include "models/huggingface/config.hpp"

namespace models::huggingface {
namespace {

using families::Classifier;

const Classifier& classifier_of(const Family& family, std::string_view kind) {
  static const Classifier none;
  if (kind == TH_SEQUENCE_CLASSIFIER) return family.sequence_classifier;
  return kind == TH_TOKEN_CLASSIFIER ? family.token_classifier : none;
}

std::string name_in_classifier(const Family& family, const char* kind, const std::string& tensor) {
  if (tensor.starts_with(kind)) return classifier_tensor(family, tensor);
  const Classifier& classifier = classifier_of(family, kind);
  const auto is_under = [&](const std::string& prefix) { return tensor.starts_with(prefix); };
  const bool is_kept =
      is_under(family.prefix) && std::ranges::none_of(classifier.omitted, is_under);
  return is_kept ? classifier.prefix + tensor : "";
}

const Family& written_family(th_string config) { return *family_of(Json::parse(th::view(config))); }

}  // namespace

const th_huggingface_classifiers kClassifiers{
    sizeof(th_huggingface_classifiers),
    [](th_string config, const char* kind, const th_sink* name) {
      return th::guard(
          [&] { th::write(name, classifier_of(written_family(config), kind).architecture); });
    },
    [](th_string config, const char* kind, const char* tensor, const th_sink* name) {
      return th::guard(
          [&] { th::write(name, name_in_classifier(written_family(config), kind, tensor)); });
    }};

std::optional<th_classifier_form> classifier_form(const th::Host& host, const ModelSpec& spec) {
  const Classifier* classifier = nullptr;
  try {
    classifier = &config_for(host, spec).first->sequence_classifier;
  } catch (const th::InputError&) {
    return std::nullopt;  // No family has this architecture.
  }
  if (classifier->architecture.empty()) return std::nullopt;
  return th_classifier_form{.struct_size = sizeof(th_classifier_form),
                            .drops_input = classifier->drops_input ? 1 : 0,
                            .dense = classifier->activation,
                            .dropout = classifier->dropout.value_or(host.get<double>("dropout")),
                            .has_bias = classifier->has_bias ? 1 : 0};
}

std::string classifier_tensor(const Family& family, std::string_view name) {
  const size_t first_dot = name.find('.');
  const size_t last_dot = name.rfind('.');
  const Classifier& classifier = classifier_of(family, name.substr(0, first_dot));
  const bool is_dense = name.substr(0, last_dot).ends_with(".dense");
  const std::string& module = is_dense ? classifier.dense : classifier.output;
  return module.empty() ? "" : module + std::string(name.substr(last_dot));
}

}  // namespace models::huggingface
