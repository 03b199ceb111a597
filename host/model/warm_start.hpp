#pragma once

#include "host/model/predictor.hpp"

namespace trainhost {

// Starts an initialised model from another run's weights, and says what was loaded, mapped and left
// new. Parameters are matched by name; the rows of tokens and languages by spelling.
void warm_start(Predictor& predictor, const Checkpoint& source);

}  // namespace trainhost
