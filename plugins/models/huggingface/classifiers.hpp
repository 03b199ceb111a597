// The sequence and token classifiers that transformers has for a family.
#pragma once

#include <trainhost/classifier.h>

#include <trainhost/plugin.hpp>

#include "models/spec.hpp"

namespace models {
namespace families {
struct Family;
}

namespace huggingface {

extern const th_huggingface_classifiers kClassifiers;

// The form of the sequence classifier, if transformers has one for this model.
std::optional<th_classifier_form> classifier_form(const th::Host& host, const ModelSpec& spec);

// What transformers calls a classifier's parameter, or "" if `name` is none of the family's.
std::string classifier_tensor(const families::Family& family, std::string_view name);

}  // namespace huggingface
}  // namespace models
