// A SentencePiece model as the files of a Hugging Face folder.
#pragma once

#include <sentencepiece_processor.h>

#include "common/huggingface/export_folder.hpp"

namespace tokenizers {

// `lossless` is for a model that was trained here, whose every line starts with a space.
void export_sentencepiece(const sentencepiece::SentencePieceProcessor& model, bool lossless,
                          const th::Host& host, const huggingface::ExportFolder& folder);

}  // namespace tokenizers
