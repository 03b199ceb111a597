// The regular expressions of a tokenizer.json. oniguruma.hpp translates their dialect.
#pragma once

#include "common/huggingface/json.hpp"
#include "common/regex.hpp"

namespace huggingface {

using common::Regex;

// The "pattern" of a step: {"String": ...} or {"Regex": ...}.
inline Regex pattern_of(const Json& step) {
  const Json& pattern = member(step, "pattern");
  return pattern.contains("Regex") ? Regex(text_at(pattern, "Regex"))
                                   : Regex::literal(text_at(pattern, "String"));
}

}  // namespace huggingface
