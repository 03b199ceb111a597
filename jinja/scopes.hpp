#pragma once

#include "jinja/parser.hpp"

namespace jinja {

// In Jinja, a variable that a scope sets before it reads it is local from the scope's start: until
// then it is undefined, even in inner scopes, and even if the caller gave it a value. This adds the
// statements that make it so.
void declare_locals(Node& root);

}  // namespace jinja
