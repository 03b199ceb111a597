#pragma once

#include <trainhost/predictor.h>

#include "host/model/predictor.hpp"

namespace trainhost {

// A model as tasks see it through the ABI: they encode, decode, generate and run inference with it.
class PredictorAdapter {
 public:
  enum class Adapters { kOn, kOff };

  // The predictor's vocabulary and lineage must be ready.
  explicit PredictorAdapter(const Predictor& predictor, Adapters adapters = Adapters::kOn);
  PredictorAdapter(const PredictorAdapter&) = delete;
  PredictorAdapter& operator=(const PredictorAdapter&) = delete;

  const th_predictor* as_abi() const { return &abi_; }
  // The tokenizer's. If that has none: the model's usual start, and the end token after each text.
  std::vector<th_input_part> input_template(int32_t texts) const;
  // From now on it runs `copy`, with its adapters on. That has the same options and vocabulary.
  void redirect_to(const Predictor& copy) {
    predictor_ = &copy;
    adapters_ = Adapters::kOn;
  }

 private:
  void write_input_template(int32_t texts, const th_sink* parts) const;
  std::vector<Example> checked(std::span<const th_example> given) const;
  void run_model(th_quantization quantization, const std::function<void()>& work) const;
  void encode(th_string text, uint32_t flags, const th_sink* ids) const;
  void decode(const int32_t* ids, size_t count, uint32_t flags, const th_sink* text) const;
  void generate(const th_example* prompts, const uint64_t* keys, size_t count,
                const th_decoding* decoding, th_error* (*visit)(void*, const th_hypothesis*),
                void* visitor) const;
  void infer(const th_example* examples, size_t count, th_error* (*visit)(void*, const th_forward*),
             void* visitor) const;

  const Predictor* predictor_;
  Adapters adapters_;
  th_predictor abi_;
};

}  // namespace trainhost
