// transformers' tokenizer classes. Each keeps only the vocabulary and the merges of a
// tokenizer.json, and builds the other parts from its settings.
#pragma once

#include "tokenizers/huggingface/json.hpp"

namespace huggingface {

struct TokenizerClass {
  enum class Kind { kWordPiece, kByteLevelBpe, kOtherBpe, kUnigram };
  // What it puts around a text.
  enum class Frame { kAsInFile, kByFlags, kClsAndSep, kBosAndEos, kEos };

  Kind kind;
  Frame frame;
  // Of its settings.
  Json defaults;
  // The normalizer, pre_tokenizer and decoder, and the model's settings.
  Json (*parts)(const Json& settings, const Json& file);
};

// Null for one that is not implemented. `name` has no "Fast" at its end.
const TokenizerClass* find_class(std::string_view name);

// The name of the class for a config.json's model_type, or "".
std::string class_of_family(const std::string& model_type);

}  // namespace huggingface
