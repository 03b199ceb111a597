#include "host/model/generation_config.hpp"

#include <cmath>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

constexpr int32_t kMaxBeams = 1024;

void refuse_unimplemented_settings(const Json& settings) {
  // With the values at which they do nothing.
  static const Json neutral{{"constraints", Json::array()},
                            {"dola_layers", nullptr},
                            {"encoder_no_repeat_ngram_size", 0},
                            {"encoder_repetition_penalty", 1},
                            {"exponential_decay_length_penalty", nullptr},
                            {"force_bos_token_to_be_generated", false},
                            {"force_words_ids", Json::array()},
                            {"guidance_scale", 1},
                            {"max_time", nullptr},
                            {"num_beam_groups", 1},
                            {"penalty_alpha", 0},
                            {"stop_strings", Json::array()},
                            {"token_healing", false},
                            {"watermarking_config", nullptr}};
  for (const auto& [key, value] : neutral.items()) {
    const Json& given = member(settings, key);
    if (given.is_null() || given == value) continue;
    refuse("the generation setting {} = {} is not implemented", key, json_text(given));
  }
  if (member(settings, "cache_implementation") == "quantized") {
    refuse("the generation setting cache_implementation = \"quantized\" is not implemented");
  }
}

class GenerationReader {
 public:
  GenerationReader(const Json& settings, int32_t vocab_size)
      : settings_(settings), vocab_size_(vocab_size) {}

  GenerationConfig read() {
    read_tokens("eos_token_id", config_.end_tokens);
    read_setting("do_sample", [&](const Json& samples) { read_sampling(samples); });
    config_.applied = Json::object();
    read_biases();
    read_beams();
    read_tokens("begin_suppress_tokens", config_.begin_suppress_tokens);
    read_tokens("forced_bos_token_id", config_.forced_bos);
    read_tokens("forced_eos_token_id", config_.forced_eos);
    read_count("no_repeat_ngram_size", config_.no_repeat_ngram_size);
    read_count("min_length", config_.min_length);
    read_count("min_new_tokens", config_.min_new_tokens);
    read_count("max_length", config_.max_length);
    read_count("max_new_tokens", config_.max_new_tokens);
    read_setting("repetition_penalty", [&](const Json& penalty) {
      expect(penalty.get<float>() > 0);
      config_.repetition_penalty = penalty;
    });
    read_setting("renormalize_logits", [&](const Json& on) { config_.renormalize_logits = on; });
    return std::move(config_);
  }

 private:
  template <class Use>
  void read_setting(const char* key, const Use& use) {
    key_ = key;
    const Json& value = member(settings_, key);
    if (value.is_null()) return;
    try {
      use(value);
    } catch (const Json::exception&) {
      expect(false);
    }
    config_.applied[key] = value;
  }

  void read_tokens(const char* key, th::Tokens& tokens) {
    read_setting(key, [&](const Json& ids) { tokens = known_tokens(ids); });
  }

  void read_count(const char* key, int32_t& count) {
    read_setting(key, [&](const Json& value) { count = whole_number(value); });
  }

  void expect(bool holds) const {
    if (!holds) refuse("the generation setting {} cannot be {}", key_, json_text(settings_[key_]));
  }

  int32_t whole_number(const Json& value) const {
    expect(value.is_number_integer() && value >= 0 && value <= INT32_MAX);
    return value;
  }

  th::Tokens tokens(const Json& ids) const {
    th::Tokens all;
    for (const Json& id : ids.is_array() ? ids : Json::array({ids})) {
      expect(id.is_number_integer() && id >= INT32_MIN && id <= INT32_MAX);
      all.push_back(id);
    }
    return all;
  }

  // Configs often keep their class's default ids, which a smaller vocabulary never gives.
  bool is_known(int32_t id) const { return id >= 0 && id < vocab_size_; }

  th::Tokens known_tokens(const Json& ids) const {
    th::Tokens all = tokens(ids);
    std::erase_if(all, [&](int32_t id) { return !is_known(id); });
    return all;
  }

  void add_bias(th::Tokens sequence, float value) {
    expect(!sequence.empty());
    if (is_known(sequence.back())) config_.sequence_bias.push_back({std::move(sequence), value});
  }

  void read_biases() {
    read_setting("sequence_bias", [&](const Json& biases) {
      for (const Json& bias : biases) add_bias(tokens(bias.at(0)), bias.at(1));
    });
    read_setting("bad_words_ids", [&](const Json& words) {
      for (const Json& word : words) {
        const th::Tokens sequence = tokens(word);
        if (sequence.size() != 1 || !config_.is_end(sequence[0])) add_bias(sequence, -INFINITY);
      }
    });
    read_setting("suppress_tokens", [&](const Json& ids) {
      for (const int32_t id : tokens(ids)) add_bias({id}, -INFINITY);
    });
  }

  void read_beams() {
    using enum GenerationConfig::BeamStop;
    read_setting("num_beams", [&](const Json& beams) {
      config_.num_beams = whole_number(beams);
      expect(config_.num_beams >= 1 && config_.num_beams <= kMaxBeams);
      if (config_.num_beams > 1) config_.beam_stop = kHeuristic;
    });
    read_setting("length_penalty", [&](const Json& power) { config_.length_penalty = power; });
    read_setting("early_stopping", [&](const Json& when) {
      expect(when.is_boolean() || when == "never");
      if (when != false) config_.beam_stop = when == true ? kEarly : kNever;
    });
  }

  void read_sampling(bool samples) {
    if (!samples) return;
    // transformers' defaults.
    th_decoding& sampling = config_.sampling.emplace(
        th_decoding{.struct_size = sizeof(th_decoding), .temperature = 1, .top_k = 50, .top_p = 1});
    read_setting("temperature", [&](const Json& value) { sampling.temperature = value; });
    read_setting("top_k", [&](const Json& value) { sampling.top_k = value; });
    read_setting("top_p", [&](const Json& value) { sampling.top_p = value; });
  }

  const Json& settings_;
  int32_t vocab_size_;
  const char* key_ = nullptr;
  GenerationConfig config_;
};

}  // namespace

void GenerationConfig::override_with(const GenerateConfig& given) {
  if (given.repetition_penalty) {
    repetition_penalty = static_cast<float>(*given.repetition_penalty);
    applied["repetition_penalty"] = *given.repetition_penalty;
  }
  if (given.no_repeat_ngram_size) {
    applied["no_repeat_ngram_size"] = no_repeat_ngram_size = *given.no_repeat_ngram_size;
  }
  if (given.early_stopping) {
    const BeamStop otherwise = num_beams > 1 ? BeamStop::kHeuristic : BeamStop::kExact;
    beam_stop = *given.early_stopping ? BeamStop::kEarly : otherwise;
    applied["early_stopping"] = *given.early_stopping;
  }
  if (given.cache_mb) cache_mb = given.cache_mb;
}

std::optional<int32_t> GenerationConfig::limit_after(size_t prompt_length) const {
  if (max_new_tokens > 0) return max_new_tokens;
  // A limit that the prompt alone exceeds was not meant for such prompts.
  const int32_t room = max_length - static_cast<int32_t>(prompt_length);
  if (room > 0) return room;
  return std::nullopt;
}

Json generation_settings(const Vocabulary& vocabulary) {
  const Json settings = vocabulary.source_file(kGenerationConfigFile);
  return settings.is_null() ? vocabulary.source_file("config.json") : settings;
}

GenerationConfig read_generation_config(const Vocabulary& vocabulary) {
  const Json settings = generation_settings(vocabulary);
  refuse_unimplemented_settings(settings);
  const Json& start = member(settings, "decoder_start_token_id");
  const int32_t trained_start = vocabulary.find(TH_TOKEN_DECODER_START);
  if (!start.is_null() && trained_start >= 0 && start != trained_start) {
    refuse("decoder_start_token_id is {} in {}, but {} in config.json", json_text(start),
           kGenerationConfigFile, trained_start);
  }
  GenerationConfig config = GenerationReader(settings, vocabulary.tokenizer_size()).read();
  if (config.end_tokens.empty()) config.add_end_token(vocabulary.end_token());
  return config;
}

}  // namespace trainhost
