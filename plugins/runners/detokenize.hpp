// CodeGen's tokenised code: one line, with a space between any two tokens.
#pragma once

#include "common/source_code/lexer.hpp"

namespace runners {

using source_code::Syntax;

// Whether the code is one line with a symbol that this form reserves: NEW_LINE, or the ▁ that
// stands for a space in a literal. Spacing alone proves nothing, since " a " is plain code too.
bool has_tokenized_markers(std::string_view code, Syntax syntax);

// Restores the code's line breaks, indentation and literals.
std::string detokenized(std::string_view code, Syntax syntax);

}  // namespace runners
