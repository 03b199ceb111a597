// The config that stands in for a run's where a command is given a Hugging Face model.
#pragma once

#include "host/cli/command.hpp"
#include "host/model/pretrained.hpp"

namespace trainhost {

// Whether an operand is hf:ORG/NAME, or a Hugging Face folder.
bool names_published_model(const std::string& operand);

// A config that has only model.init.
Document config_starting_from(const std::string& operand);

// Unless --set has given the config a task, adds the one that the model was made for.
void add_usual_task(Document& document, const Pretrained& model, const Arguments& arguments);

}  // namespace trainhost
