// Writes a pretrained tokenizer's files back, for the model that was trained with it.
#pragma once

#include "common/huggingface/export_folder.hpp"
#include "common/huggingface/tokenizer.hpp"

namespace huggingface {

// `changes` are settings for its tokenizer_config.json. A file that needs no change goes back byte
// for byte.
void export_files(const Files& files, const Tokenizer& tokenizer, const Json& changes,
                  const ExportFolder& folder);

}  // namespace huggingface
