#pragma once

#include <trainhost/predictor.h>

#include <thread>

#include "host/decode/generation_config.hpp"
#include "host/model/chain.hpp"
#include "host/model/pretrained.hpp"

namespace trainhost {

// A model with its weights, vocabulary and languages: all that it takes to use one.
class Predictor {
 public:
  Predictor(const Experiment& experiment, const Mesh& mesh);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  Vocabulary vocabulary;
  Parameters parameters;
  Model model;
  std::vector<std::string> languages;
  Lineage lineage;
  GenerationConfig generation;

  // Call it once the tokenizer is ready. It sets the two members above.
  void inherit(Lineage from);

  // The id, or -1.
  int32_t find_language(std::string_view name) const;
  ExampleRules example_rules() const;

  // Once the vocabulary and the languages are settled: has the model declare its parameters, lets
  // `adjust` freeze them or set their dtypes, and lays them out on the mesh.
  void declare(const std::function<void()>& adjust);
  // From then on.
  const Chain& chain() const { return *chain_; }

  // For tasks. Call it once the tokenizer is ready.
  const th_predictor* lend();
  // As th_prompt_start, once it has been lent.
  int32_t prompt_start(size_t length, uint32_t flags) const {
    return th_prompt_start(&lent_, length, flags);
  }
  // Once the masters hold the weights. Until then, a task that asks for a prediction gets an error.
  void bind();

 private:
  std::vector<Example> checked(std::span<const th_example> given) const;
  void encode(th_string text, uint32_t flags, const th_sink* ids) const;
  void decode(const int32_t* ids, size_t count, uint32_t flags, const th_sink* text) const;
  void generate(const th_example* prompts, const uint64_t* keys, size_t count,
                const th_decoding* decoding, th_error* (*visit)(void*, const th_hypothesis*),
                void* visitor) const;
  void infer(const th_example* examples, size_t count, th_error* (*visit)(void*, const th_forward*),
             void* visitor) const;

  const Section& parallel_;
  std::unique_ptr<Chain> chain_;
  th_predictor lent_{};
  std::thread::id computing_thread_;
};

// The read-only model of a [frozen] table.
class FrozenModel {
 public:
  FrozenModel(const Section& section, const Experiment& user);

  const th_predictor* lend() { return predictor_.lend(); }
  const Pretrained& source() const { return source_; }

 private:
  Pretrained source_;
  Experiment experiment_;
  Predictor predictor_;
};

}  // namespace trainhost
