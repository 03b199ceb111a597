#pragma once

#include "host/task/model_context.hpp"
#include "tools/export/huggingface_writer.hpp"

namespace trainhost {

// Finds it by asking the tasks for a prompt.
PromptLayout prompt_layout(const ModelContext& context);

}  // namespace trainhost
