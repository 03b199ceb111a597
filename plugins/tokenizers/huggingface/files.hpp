// The files of a model's folder that make up its tokenizer. They are also its saved state.
#pragma once

#include <filesystem>
#include <map>

#include "tokenizers/huggingface/json.hpp"

namespace huggingface {

inline constexpr const char* kTokenizerFile = "tokenizer.json";
inline constexpr const char* kSettingsFile = "tokenizer_config.json";
inline constexpr const char* kSpecialsFile = "special_tokens_map.json";
// Only what it says of tokens is kept.
inline constexpr const char* kModelFile = "config.json";
// It is only handed on to an export.
inline constexpr const char* kGenerationFile = "generation_config.json";
inline constexpr const char* kSourceFile = "source.spm";
inline constexpr const char* kTargetFile = "target.spm";
inline constexpr const char* kVocabularyFile = "vocab.json";

// Contents by name.
using Files = std::map<std::string, std::string>;

// `path` is a folder, or a tokenizer.json under any name.
Files read_files(const std::filesystem::path& path);

// An empty object if there is no such file.
Json object_in(const Files& files, const char* name);

std::string pack(const Files& files);
Files unpack(std::string_view state);

}  // namespace huggingface
