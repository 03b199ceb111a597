// Causal language modelling: predict each token from those before it.
#include "tasks/library/sequence.hpp"

namespace {

class Clm {
 public:
  explicit Clm(const th::Host& host) : host_(host) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    length_ = tasks::sequence_length(host_.find<int32_t>("length"), predictor_);
    const bool pairs = tasks::has_pairs(setup);
    windows_ = !pairs && host_.get<std::string>("packing") == "windows";
    info.flags = TH_TASK_PURE | (pairs ? TH_TASK_PAIRS : 0);
    info.needs = TH_MODEL_CAUSAL;
    if (windows_) {
      info.window = static_cast<int32_t>(length_) + 1;
      info.window_overlap = 1;
    }
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      if (!request.to().empty()) {
        if (auto pair = pair_of(request, output, i)) output.example(i, {{*std::move(pair)}});
        continue;
      }
      th::Tokens tokens = opened(request[i].integers(TH_COLUMN_TEXT));
      if (!windows_) tokens.push_back(predictor_.end_token());
      // A document longer than `length` goes on in further sequences, so that none of it is lost.
      for (size_t start = 0; start + 1 < tokens.size(); start += length_) {
        const size_t size = std::min(length_ + 1, tokens.size() - start);
        output.example(i, {{th::next_token_sequence(std::span(tokens).subspan(start, size))}});
      }
    }
  }

  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      if (request.to().empty()) {
        output.example(i, {{{.tokens = opened(request[i].integers(TH_COLUMN_TEXT))}}});
      } else if (auto pair = pair_of(request, output, i)) {
        pair->labels.clear();
        output.example(i, {{*std::move(pair)}});
      }
    }
  }

 private:
  // A document starts after an end token, as it does within a stream.
  th::Tokens opened(th::TokenSpan text) const {
    th::Tokens tokens(windows_ && !text.empty() ? 0 : 1, predictor_.end_token());
    tokens.insert(tokens.end(), text.begin(), text.end());
    return tokens;
  }

  // "<eos> source <eos> target", of which both sides are predicted.
  std::optional<th::Sequence> pair_of(const th::Request& request, const th::TaskOutput& output,
                                      size_t record) const {
    auto pair = tasks::side_by_side(predictor_, request, output, record, length_);
    if (pair) {
      pair->attention = TH_CAUSAL;
      pair->labels = pair->tokens;
      std::ranges::rotate(pair->tokens, pair->tokens.end() - 1);
    }
    return pair;
  }

  th::Host host_;
  size_t length_ = 0;
  bool windows_ = false;
  th::Predictor predictor_;
};

}  // namespace

TH_EXPORT(th::task<Clm>({
    .name = "clm",
    .summary = "Causal language modelling: predicts each token from those before it",
    .options = {tasks::length_option, tasks::packing_option},
}))
