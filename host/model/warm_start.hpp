#pragma once

#include "host/model/predictor.hpp"

namespace trainhost {

// Starts a model from another's weights, and says what was loaded, mapped and left
// new. Parameters are matched by name; the rows of tokens and languages by spelling. Those under
// the names in `kept_new`, such as "task.tags", are not loaded.
void warm_start(Predictor& predictor, const Pretrained& source, uint64_t seed,
                const std::vector<std::string>& kept_new);

// For a vocabulary that came from model.init: where model.language_map renames a language, the
// special tokens that name it are renamed too, so that the tasks add no second one.
void rename_language_tokens(Predictor& predictor);

}  // namespace trainhost
