#pragma once

#include "host/model/export.hpp"
#include "host/train/assembly.hpp"

namespace trainhost {

// Finds it by asking the tasks for a prompt.
PromptLayout prompt_layout(const Assembly& assembly);

}  // namespace trainhost
