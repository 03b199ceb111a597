// The files of a model's folder that make up its tokenizer. They are also its saved state.
#pragma once

#include <filesystem>
#include <map>

#include "common/huggingface/json.hpp"

namespace huggingface {

inline constexpr const char* kTokenizerFile = "tokenizer.json";
inline constexpr const char* kSettingsFile = "tokenizer_config.json";
inline constexpr const char* kSpecialsFile = "special_tokens_map.json";
inline constexpr const char* kAddedTokensFile = "added_tokens.json";
inline constexpr const char* kChatTemplateFile = "chat_template.jinja";
// The model's own files, which are kept for their special token ids and generation settings.
inline constexpr const char* kModelFile = "config.json";
inline constexpr const char* kGenerationFile = "generation_config.json";
// In place of a tokenizer.json, a folder has one of: vocab.txt; vocab.json and merges.txt; or
// vocab.json and either Marian's two SentencePiece models or M2M100's one.
inline constexpr const char* kWordPiecesFile = "vocab.txt";
inline constexpr const char* kVocabularyFile = "vocab.json";
inline constexpr const char* kMergesFile = "merges.txt";
inline constexpr const char* kSourceFile = "source.spm";
inline constexpr const char* kTargetFile = "target.spm";
inline constexpr const char* kM2m100File = "sentencepiece.bpe.model";
// Not a file: this entry marks a saved state of format 1. See follows_settings.
inline constexpr const char* kFormat1Mark = "literal";

// The class with which transformers follows a tokenizer.json as it is, whatever the model.
inline constexpr const char* kPlainClass = "PreTrainedTokenizerFast";

// Contents by name.
using Files = std::map<std::string, std::string>;

// `path` is a folder, or a tokenizer.json under any name.
Files read_files(const std::filesystem::path& path);

inline bool is_marian(const Files& files) { return files.contains(kSourceFile); }
inline bool is_m2m100(const Files& files) { return files.contains(kM2m100File); }

// False for a saved state of format 1. Such a run was trained on the tokenizer.json unchanged, with
// PCRE2's character classes, with written-out special tokens as plain text, and with no generation
// config. It resumes with the same behaviour.
inline bool follows_settings(const Files& files) { return !files.contains(kFormat1Mark); }

// An empty object if there is no such file.
Json object_in(const Files& files, const char* name);

std::string pack(const Files& files);
Files unpack(std::string_view state);

}  // namespace huggingface
