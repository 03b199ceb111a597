#pragma once

#include <string_view>

namespace datasets {

// Whether one is a code such as "de", and the other stands for that language too: "German",
// "Deutsch", "deu" or "de-DE".
bool name_same_language(std::string_view one, std::string_view other);

}  // namespace datasets
