// CodeGen's tokenised code: one line, with a space between any two tokens.
#pragma once

#include "common/source_code/lexer.hpp"

namespace runners {

using source_code::Syntax;

// Restores the code's line breaks, indentation and literals. Code that is not tokenised is returned
// unchanged.
std::string detokenized(std::string_view code, Syntax syntax);

}  // namespace runners
