#include "tasks/self_training/writer.hpp"

namespace tasks {
namespace {

class Translator : public Writer {
 public:
  Translator(Seq2Seq model, double max_ratio) : model_(model), max_ratio_(max_ratio) {}

  th::Example prompt(const th::TaskOutput& output, size_t record, Text source,
                     std::string_view language) const override {
    return model_.prompt(output, record, encoded(source), language, max_ratio_);
  }

  std::string answer(Text /*source*/, th::TokenSpan tokens) const override {
    return model_.predictor().decode(tokens);
  }

  void teach(const th::Request& request, const th::TaskOutput& output, size_t record, Text source,
             Text target) const override {
    model_.teach(request, output, record, encoded(source), target.side,
                 model_.target(target.side, model_.predictor().encode(target.text)));
  }

 private:
  th::Sequence encoded(Text source) const {
    return sentence(model_.predictor(), source.side, model_.predictor().encode(source.text));
  }

  Seq2Seq model_;
  double max_ratio_;
};

class Completer : public Writer {
 public:
  Completer(th::Predictor predictor, double max_ratio)
      : predictor_(predictor), max_ratio_(max_ratio) {}

  th::Example prompt(const th::TaskOutput& output, size_t record, Text source,
                     std::string_view language) const override {
    th::Tokens tokens = opening(source.text);
    // The end of a prompt says most about what comes next.
    if (const size_t room = prompt_room(predictor_); tokens.size() > room) {
      output.tally(record, cut_to_fit);
      tokens.erase(tokens.begin(), tokens.end() - static_cast<ptrdiff_t>(room));
    }
    const int32_t max_tokens = answer_limit(predictor_, tokens.size(), max_ratio_);
    return {.sequences = {causal(language, std::move(tokens))}, .max_tokens = max_tokens};
  }

  // How tokens read may depend on those before them, as with a space at the start of a line.
  std::string answer(Text source, th::TokenSpan tokens) const override {
    th::Tokens all = predictor_.encode(source.text);
    const std::string before = predictor_.decode(all);
    all.insert(all.end(), tokens.begin(), tokens.end());
    const std::string whole = predictor_.decode(all);
    return whole.starts_with(before) ? whole.substr(before.size())
                                     : predictor_.decode(tokens, TH_TEXT_CONTINUES);
  }

  void teach(const th::Request& request, const th::TaskOutput& output, size_t record, Text source,
             Text target) const override {
    const th::Tokens start = opening(source.text);
    th::Tokens tokens = opening(std::string(source.text).append(target.text));
    if (std::ranges::mismatch(start, tokens).in1 != start.end()) {
      // A token spans the joint, and a model that is given the prompt can never write it.
      tokens = start;
      std::ranges::copy(predictor_.encode(target.text, TH_TEXT_CONTINUES),
                        std::back_inserter(tokens));
    }
    const size_t context = predictor_.model().context;
    if (tokens.size() > context && !keep_overlong(request, output, record)) return;
    th::Sequence sequence = completion(predictor_, target.side, std::move(tokens), start.size());
    truncate(sequence, context);
    output.example(record, {{std::move(sequence)}});
  }

 private:
  th::Tokens opening(std::string_view text) const {
    return predictor_.prompt(predictor_.encode(text));
  }

  th::Sequence causal(std::string_view language, th::Tokens tokens) const {
    th::Sequence sequence = passage(predictor_, language, std::move(tokens));
    sequence.attention = TH_CAUSAL;
    return sequence;
  }

  th::Predictor predictor_;
  double max_ratio_;
};

}  // namespace

std::unique_ptr<const Writer> make_translator(Seq2Seq model, double max_ratio) {
  return std::make_unique<Translator>(model, max_ratio);
}

std::unique_ptr<const Writer> make_completer(th::Predictor predictor, double max_ratio) {
  return std::make_unique<Completer>(predictor, max_ratio);
}

}  // namespace tasks
