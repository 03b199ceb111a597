// transformers' tokenizer classes. Each keeps only the vocabulary and the merges of a
// tokenizer.json, and builds the other parts from its settings.
#pragma once

#include "common/huggingface/json.hpp"

namespace huggingface {

struct TokenizerClass {
  enum class Kind { kWordPiece, kByteLevelBpe, kOtherBpe, kUnigram };
  // Which special tokens the class puts around a text.
  enum class Template { kAsInFile, kByFlags, kClsAndSep, kBosAndEos, kEos, kLanguageAndEos };

  Kind kind;
  Template text_template;
  // The class's defaults for tokenizer_config.json.
  Json defaults;
  // Builds the normalizer, the pre_tokenizer, the decoder and the model's settings.
  Json (*parts)(const Json& settings, const Json& file);
};

inline constexpr const char* kQwenClass = "Qwen2Tokenizer";
inline constexpr const char* kNllbClass = "NllbTokenizer";

// Returns null if the class is not implemented. `name` must not end in "Fast".
const TokenizerClass* find_class(std::string_view name);

// The name of the class for a config.json's model_type, or "".
std::string class_of_family(const std::string& model_type);

}  // namespace huggingface
