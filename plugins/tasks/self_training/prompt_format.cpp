#include "tasks/self_training/prompt_format.hpp"

namespace tasks {
namespace {

class TranslationFormat : public PromptFormat {
 public:
  TranslationFormat(Seq2Seq model, double max_ratio) : model_(model), max_ratio_(max_ratio) {}

  th::Example prompt(const th::TaskOutput& output, size_t record, SideText source,
                     std::string_view language) const override {
    return model_.prompt(output, record, encoded(source), language, max_ratio_);
  }

  std::string decode(SideText /*source*/, th::TokenSpan tokens) const override {
    return model_.predictor().decode(tokens);
  }

  void emit_example(const th::Request& request, const th::TaskOutput& output, size_t record,
                    SideText source, SideText target) const override {
    model_.emit_example(request, output, record, encoded(source), target.side,
                        model_.target(target.side, model_.predictor().encode(target.text)));
  }

 private:
  th::Sequence encoded(SideText source) const {
    return encoder_input(model_.predictor(), source.side, model_.predictor().encode(source.text));
  }

  Seq2Seq model_;
  double max_ratio_;
};

class CompletionFormat : public PromptFormat {
 public:
  CompletionFormat(th::Predictor predictor, double max_ratio)
      : predictor_(predictor), max_ratio_(max_ratio) {}

  th::Example prompt(const th::TaskOutput& output, size_t record, SideText source,
                     std::string_view language) const override {
    th::Tokens tokens = encode_prompt(healed_prompt(predictor_, source.text));
    // Truncate the prompt from the left, since its end matters most for the completion.
    if (const size_t room = max_prompt_tokens(predictor_); tokens.size() > room) {
      output.tally(record, cut_to_fit);
      tokens.erase(tokens.begin(), tokens.end() - static_cast<ptrdiff_t>(room));
    }
    const int32_t max_tokens = max_new_tokens(predictor_, tokens.size(), max_ratio_);
    return {.sequences = {causal(language, std::move(tokens))}, .max_tokens = max_tokens};
  }

  // Decodes together with the prompt, since a token's text may depend on the tokens before it, as
  // with a space at the start of a line.
  std::string decode(SideText source, th::TokenSpan tokens) const override {
    th::Tokens all = predictor_.encode(healed_prompt(predictor_, source.text));
    const std::string before = predictor_.decode(all);
    all.insert(all.end(), tokens.begin(), tokens.end());
    const std::string whole = predictor_.decode(all);
    return after_whole_prompt(predictor_, source.text,
                              whole.starts_with(before)
                                  ? whole.substr(before.size())
                                  : predictor_.decode(tokens, TH_TEXT_CONTINUES));
  }

  void emit_example(const th::Request& request, const th::TaskOutput& output, size_t record,
                    SideText source, SideText target) const override {
    const std::string_view prompt = healed_prompt(predictor_, source.text);
    const std::string whole = std::string(source.text).append(target.text);
    const th::Tokens start = encode_prompt(prompt);
    th::Tokens tokens = encode_prompt(whole);
    if (std::ranges::mismatch(start, tokens).in1 != start.end()) {
      // One token spans the end of the prompt and the start of the completion. A model that is
      // given the prompt could never generate it, so the two are encoded separately.
      tokens = start;
      std::ranges::copy(predictor_.encode(whole.substr(prompt.size()), TH_TEXT_CONTINUES),
                        std::back_inserter(tokens));
    }
    const size_t context = predictor_.model().context;
    if (tokens.size() > context && !keep_overlong(request, output, record)) return;
    th::Sequence sequence =
        completion_sequence(predictor_, target.side, std::move(tokens), start.size());
    truncate(sequence, context);
    output.example(record, {{std::move(sequence)}});
  }

 private:
  th::Tokens encode_prompt(std::string_view text) const {
    return predictor_.prompt(predictor_.encode(text));
  }

  th::Sequence causal(std::string_view language, th::Tokens tokens) const {
    th::Sequence sequence = bidirectional_sequence(predictor_, language, std::move(tokens));
    sequence.attention = TH_CAUSAL;
    return sequence;
  }

  th::Predictor predictor_;
  double max_ratio_;
};

}  // namespace

std::unique_ptr<const PromptFormat> make_translation_format(Seq2Seq model, double max_ratio) {
  return std::make_unique<TranslationFormat>(model, max_ratio);
}

std::unique_ptr<const PromptFormat> make_completion_format(th::Predictor predictor,
                                                           double max_ratio) {
  return std::make_unique<CompletionFormat>(predictor, max_ratio);
}

}  // namespace tasks
