// How a source and a target become an example or a prompt, for either kind of model:
//
//   encoder-decoder    [ source <eos> ]  [ <lang:de> target ]
//   decoder-only       [ source <eos> <lang:de> target ]
//
// Only the target, and the <eos> that follows it, are predicted. A model that has a decoder start
// token is laid out as in transformers:
//
//   T5, Marian         [ source <eos> ]            [ <start> target ]
//   BART               [ <bos> source <eos> ]      [ <start> <bos> target ]
//   M2M100, NLLB       [ <lang:en> source <eos> ]  [ <start> <lang:de> target ]
//
// Marian's ">>de<<" goes before the source.
#pragma once

#include "tasks/library/sequence.hpp"

namespace tasks {

inline constexpr th_option label_smoothing_option =
    th::option("label_smoothing", TH_OPTION_FLOAT, "0",
               "Share of each label that is spread over the vocabulary, in training", "[0, 1)",
               TH_OPTION_MUTABLE);

// The option `max_ratio`, for a task that generates text.
constexpr th_option max_ratio_option(const char* fallback) {
  return th::option("max_ratio", TH_OPTION_FLOAT, fallback,
                    "Decoding stops at this many times the source's tokens, plus 10", "[0, inf)",
                    TH_OPTION_MUTABLE);
}

inline constexpr th_option quantize_option =
    th::option("quantize", TH_OPTION_STRING, "'none'",
               "Generate in training with rounded weights, which is faster on a CPU", "none|int8",
               TH_OPTION_MUTABLE);

inline void check_quantize_option(const th::Predictor& generator, std::string_view option) {
  if (option == "none" || (generator.model().features & TH_MODEL_QUANTIZES) != 0) return;
  throw th::OptionError("quantize", "needs a bundled model, on a CPU and without ZeRO-3");
}

// By quantize_option. Evaluation scores the exact model.
inline th_quantization quantization_for(const th::Request& request, std::string_view option) {
  return request.training() && option == "int8" ? TH_QUANTIZE_INT8 : TH_QUANTIZE_NONE;
}

// The longest prompt for a decoder-only model, which leaves a quarter of the context for the
// output.
size_t max_prompt_tokens(const th::Predictor& predictor);

// The most tokens to generate. It depends only on this source, so that an output does not depend on
// the rest of its batch.
int32_t max_new_tokens(const th::Predictor& predictor, size_t source_size, double max_ratio);

// Builds examples and prompts for one model. Make sources with `encoder_input`, and targets with
// `target`.
class Seq2Seq {
 public:
  Seq2Seq() = default;
  explicit Seq2Seq(th::Predictor predictor) : predictor_(predictor) {}

  // Declares the abilities that the model needs, and adds a token for each language that it will
  // generate. `output_sides` says which sides of the task's directions those are.
  static Seq2Seq declare(const th::TaskSetup& setup, th_task_info& info,
                         std::initializer_list<const char* th_direction::*> output_sides);

  const th::Predictor& predictor() const { return predictor_; }
  bool has_encoder() const;
  // For a frozen model: whether it was trained to generate this language.
  bool can_generate(std::string_view language) const;

  th::Sequence target(std::string_view language, th::TokenSpan tokens) const;

  // Emits a record's example, or counts the record as too long. `language` is the target's.
  void emit_example(const th::Request& request, const th::TaskOutput& output, size_t record,
                    th::Sequence source, std::string_view language, th::Sequence target) const;

  // The prompt from which the model generates the translation of `source` into `language`.
  th::Example prompt(const th::TaskOutput& output, size_t record, th::Sequence source,
                     std::string_view language, double max_ratio) const;

  // Translates one source for each record. Returns the hypotheses of each, best first.
  std::vector<std::vector<th::Hypothesis>> translate(const th::Request& request,
                                                     const th::TaskOutput& output,
                                                     std::vector<th::Sequence> sources,
                                                     const th_decoding& decoding,
                                                     double max_ratio) const;

 private:
  size_t context() const { return predictor_.model().context; }
  // What the decoder reads before a text in this language, or nothing if it cannot write that.
  th::Tokens target_opening(std::string_view language) const;
  void prepend_language_code(std::string_view language, th::Sequence& source) const;
  th::Example make_example(th::Sequence source, th::Sequence target) const;

  th::Predictor predictor_;
};

// Emits a record's result for the metrics, and shows its first hypothesis as a sample.
void report_result(const th::TaskOutput& output, size_t record, std::string_view source,
                   std::span<const std::string> hypotheses,
                   std::optional<std::string_view> reference);

}  // namespace tasks
