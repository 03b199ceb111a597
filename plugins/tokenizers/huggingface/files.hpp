// The files of a model's folder that make up its tokenizer. They are also its saved state.
#pragma once

#include <filesystem>
#include <map>

#include "tokenizers/huggingface/json.hpp"

namespace huggingface {

inline constexpr const char* kTokenizerFile = "tokenizer.json";
inline constexpr const char* kSettingsFile = "tokenizer_config.json";
inline constexpr const char* kSpecialsFile = "special_tokens_map.json";
inline constexpr const char* kAddedTokensFile = "added_tokens.json";
inline constexpr const char* kChatTemplateFile = "chat_template.jinja";
// The model's, which are kept for what they say of tokens and of decoding.
inline constexpr const char* kModelFile = "config.json";
inline constexpr const char* kGenerationFile = "generation_config.json";
// In place of a tokenizer.json, a folder has one of: vocab.txt; vocab.json and merges.txt; or
// vocab.json and Marian's two models.
inline constexpr const char* kWordPiecesFile = "vocab.txt";
inline constexpr const char* kVocabularyFile = "vocab.json";
inline constexpr const char* kMergesFile = "merges.txt";
inline constexpr const char* kSourceFile = "source.spm";
inline constexpr const char* kTargetFile = "target.spm";
// No file, but the mark of a state in the first format.
inline constexpr const char* kLiteralMark = "literal";

// The class with which transformers follows a tokenizer.json as it is, whatever the model.
inline constexpr const char* kPlainClass = "PreTrainedTokenizerFast";

// Contents by name.
using Files = std::map<std::string, std::string>;

// `path` is a folder, or a tokenizer.json under any name.
Files read_files(const std::filesystem::path& path);

inline bool is_marian(const Files& files) { return files.contains(kSourceFile); }

// A run whose state is in the first format was trained on the tokenizer.json as it is, with PCRE2's
// classes, with special tokens' spellings as text and with no generation config. It goes on so.
inline bool follows_settings(const Files& files) { return !files.contains(kLiteralMark); }

// An empty object if there is no such file.
Json object_in(const Files& files, const char* name);

std::string pack(const Files& files);
Files unpack(std::string_view state);

}  // namespace huggingface
