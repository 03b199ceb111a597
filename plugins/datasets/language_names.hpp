#pragma once

#include <string_view>

namespace datasets {

// Whether one is a code such as "de", and the other stands for that language too: "German",
// "Deutsch", "deu" or "de-DE". As a column's heading, `one` may also be "text_de" or "German
// sentence".
bool name_same_language(std::string_view one, std::string_view other);

}  // namespace datasets
