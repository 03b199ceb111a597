// The tokens with which M2M100 and NLLB mark a text's language: "__de__" and "deu_Latn".
#pragma once

#include "common/huggingface/vocabulary.hpp"

namespace huggingface {

// M2M100's tokens, in the order of their ids. `set` is its setting `language_codes`.
std::vector<std::string> m2m100_language_tokens(std::string_view set);

// How the setting `src_lang` names a token's language.
std::string language_code_in(std::string_view token);

// `code` is the model's own, or for NLLB also one of two letters. If NLLB has such a language in
// several scripts, that gives the first.
std::optional<int32_t> find_language_token(const Vocabulary& vocabulary, const std::string& code);

}  // namespace huggingface
