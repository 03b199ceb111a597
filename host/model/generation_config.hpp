#pragma once

#include <trainhost/predictor.h>

#include "host/config/config.hpp"
#include "host/data/vocabulary.hpp"

namespace trainhost {

inline constexpr const char* kGenerationConfigFile = "generation_config.json";

// How a model's text is decoded, whoever asks: the settings of transformers'
// generation_config.json, under their names there. A model that was not pretrained has only its end
// token.
struct GenerationConfig {
  // When a beam search ends: once no live beam could win; or as in transformers, by its guess at
  // that, by its bound, or as soon as there are as many finished beams as live ones.
  enum class BeamStop { kExact, kHeuristic, kNever, kEarly };

  // Added to a token's logit where the tokens before it are the rest of the sequence.
  struct Bias {
    th::Tokens sequence;
    float value;
  };

  th::Tokens end_tokens{};
  // With bad_words_ids and suppress_tokens, whose bias is minus infinity.
  std::vector<Bias> sequence_bias{};
  th::Tokens begin_suppress_tokens{};
  float repetition_penalty = 1;
  int32_t no_repeat_ngram_size = 0;
  th::Tokens forced_bos{};
  th::Tokens forced_eos{};
  bool renormalize_logits = false;
  // The lengths count the prompt too. 0 is unset.
  int32_t min_length = 0;
  int32_t min_new_tokens = 0;
  int32_t max_length = 0;
  int32_t max_new_tokens = 0;

  // The search for a caller that chooses none.
  int32_t num_beams = 1;
  double length_penalty = 1;
  BeamStop beam_stop = BeamStop::kExact;
  // How its publisher samples. Only the user turns sampling on.
  std::optional<th_decoding> sampling{};

  // The settings above as they were written, but for the end tokens and the sampling.
  Json applied = Json::object();

  // As generate.cache_mb.
  std::optional<double> cache_mb{};

  // Takes over what the user has set.
  void override_with(const GenerateConfig& given);
  bool is_end(int32_t token) const { return std::ranges::count(end_tokens, token) > 0; }
  void add_end_token(int32_t token) {
    if (!is_end(token)) end_tokens.push_back(token);
  }
  // The most tokens to add to a prompt of this length, if it has a limit. At least one.
  std::optional<int32_t> limit_after(size_t prompt_length) const;
};

// Reads the settings of the model which the tokenizer came with. A setting that is not implemented
// is refused.
GenerationConfig read_generation_config(const Vocabulary& vocabulary);

// That model's generation_config.json, or else its config.json, where the settings used to be.
Json generation_settings(const Vocabulary& vocabulary);

}  // namespace trainhost
