// Works out the tokenizer.json that transformers' AutoTokenizer effectively runs for a folder,
// after its tokenizer class and tokenizer_config.json have been applied.
#pragma once

#include "common/huggingface/files.hpp"

namespace huggingface {

struct ResolvedTokenizer {
  // kPlainClass if the tokenizer.json is used unchanged.
  std::string class_name;
  Json pipeline;
};

// The files must not be Marian's or M2M100's. A setting that is not implemented is refused by name.
ResolvedTokenizer resolve(const Files& files);

// The tokenizer_class that the files name, less any "Fast", or "".
std::string named_class(const Files& files);

// Whether the class of that name runs a tokenizer.json as it is.
bool is_plain_class(std::string_view name);

}  // namespace huggingface
