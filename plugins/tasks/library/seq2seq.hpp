// How a source and a target become an example or a prompt, for either kind of model:
//
//   encoder-decoder    [ source <eos> ]  [ <lang:de> target ]
//   decoder-only       [ source <eos> <lang:de> target ]
//
// Only the target, and the <eos> that follows it, are predicted. A pretrained model that has its
// own start of the decoder gets that in place of <lang:de>, and ">>de<<" before the source if it
// has it.
#pragma once

#include "tasks/library/sequence.hpp"

namespace tasks {

inline constexpr th_option label_smoothing_option =
    th::option("label_smoothing", TH_OPTION_FLOAT, "0",
               "Share of each label that is spread over the vocabulary, in training", "[0, 1)",
               TH_OPTION_MUTABLE);

// For a task that decodes.
constexpr th_option max_ratio_option(const char* fallback) {
  return th::option("max_ratio", TH_OPTION_FLOAT, fallback,
                    "Decoding stops at this many times the source's tokens, plus 10", "[0, inf)",
                    TH_OPTION_MUTABLE);
}

// The most tokens of a prompt that shares the context with its answer, which keeps a quarter.
size_t prompt_room(const th::Predictor& predictor);

// The most tokens to decode. It depends only on the one source, so that no output depends on the
// rest of its batch.
int32_t answer_limit(const th::Predictor& predictor, size_t source_size, double max_ratio);

// Sources are made by `sentence`, and targets by `target`.
class Seq2Seq {
 public:
  Seq2Seq() = default;
  explicit Seq2Seq(th::Predictor predictor) : predictor_(predictor) {}

  // Asks for a model that can do this, and gives each language that it will write a token. Those
  // are the languages on the `written` sides of the task's directions.
  static Seq2Seq declare(const th::TaskSetup& setup, th_task_info& info,
                         std::initializer_list<const char* th_direction::*> written);

  const th::Predictor& predictor() const { return predictor_; }
  bool has_encoder() const;
  // For a frozen model: whether a task had it write this language.
  bool writes(std::string_view language) const;

  th::Sequence target(std::string_view language, th::TokenSpan tokens) const;

  // Emits the example for a record, or counts it as too long. `language` is the target's.
  void teach(const th::Request& request, const th::TaskOutput& output, size_t record,
             th::Sequence source, std::string_view language, th::Sequence target) const;

  // What the model continues with the record's text in that language.
  th::Example prompt(const th::TaskOutput& output, size_t record, th::Sequence source,
                     std::string_view language, double max_ratio) const;

  // The hypotheses for one source of each record, best first.
  std::vector<std::vector<th::Hypothesis>> translate(const th::Request& request,
                                                     const th::TaskOutput& output,
                                                     std::vector<th::Sequence> sources,
                                                     const th_decoding& decoding,
                                                     double max_ratio) const;

 private:
  size_t context() const { return predictor_.model().context; }
  std::optional<int32_t> start_of(std::string_view language) const;
  void ask_for(std::string_view language, th::Sequence& source) const;
  th::Example arranged(th::Sequence source, th::Sequence target) const;

  th::Predictor predictor_;
};

// Emits a record's result for the metrics, and shows its first hypothesis as a sample.
void report(const th::TaskOutput& output, size_t record, std::string_view source,
            std::span<const std::string> hypotheses, std::optional<std::string_view> reference);

}  // namespace tasks
