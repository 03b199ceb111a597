// Trains a SentencePiece model that normalises nothing and falls back on bytes.
#pragma once

#include <trainhost/plugin.hpp>
#include <trainhost/record.hpp>

namespace tokenizers {

// Takes its settings from the plugin's options, and returns the serialised model.
std::string train_sentencepiece(const th::Host& host, const th::RecordSource& training_data);

}  // namespace tokenizers
