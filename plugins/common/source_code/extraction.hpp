#pragma once

#include "common/source_code/problem.hpp"

namespace source_code {

// The solution in what a model wrote: out of Markdown's fences, without the prose around it, and
// ended where the function and what it needs end. Clean code is returned as it is.
std::string extract_solution(std::string_view text, const Problem& problem, Syntax syntax);

}  // namespace source_code
