// CodeGen's tokenised code: one line, with a space between any two tokens.
#pragma once

#include "common/source_code/lexer.hpp"

namespace runners {

using source_code::Syntax;

// As a compiler takes it. Code that is not tokenised comes back as it is.
std::string detokenized(std::string_view code, Syntax syntax);

}  // namespace runners
