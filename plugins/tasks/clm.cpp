// Causal language modelling: predict each token from those before it.
#include <trainhost/task.hpp>

namespace {

class Clm {
 public:
  explicit Clm(const th::Host& host)
      : length_(host.find<int32_t>("length").value_or(0)),
        windows_(host.get<std::string>("packing") == "windows") {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    const int32_t context = predictor_.model().context;
    if (length_ > context) {
      throw th::OptionError("length", "exceeds the model's context of " + std::to_string(context));
    }
    if (length_ == 0) length_ = context;
    info.flags = TH_TASK_PURE;
    info.needs = TH_MODEL_CAUSAL;
    if (windows_) {
      info.window = length_ + 1;
      info.window_overlap = 1;
    }
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      th::Tokens tokens = opened(request[i].integers(TH_COLUMN_TEXT));
      if (!windows_) tokens.push_back(predictor_.end_token());
      // A document longer than `length` goes on in further sequences, so that none of it is lost.
      for (size_t start = 0; start + 1 < tokens.size(); start += length_) {
        const size_t size = std::min<size_t>(length_ + 1, tokens.size() - start);
        output.example(i, {{th::next_token_sequence(std::span(tokens).subspan(start, size))}});
      }
    }
  }

  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      output.example(i, {{{.tokens = opened(request[i].integers(TH_COLUMN_TEXT))}}});
    }
  }

 private:
  // A document starts after an end token, as it does within a stream.
  th::Tokens opened(th::TokenSpan text) const {
    th::Tokens tokens(windows_ && !text.empty() ? 0 : 1, predictor_.end_token());
    tokens.insert(tokens.end(), text.begin(), text.end());
    return tokens;
  }

  int32_t length_;
  bool windows_;
  th::Predictor predictor_;
};

}  // namespace

TH_EXPORT(th::task<Clm>({
    .name = "clm",
    .summary = "Causal language modelling: predicts each token from those before it",
    .options =
        {
            th::option("length", TH_OPTION_INT, nullptr,
                       "Tokens in a sequence; by default the model's context", "[1, inf)"),
            th::option("packing", TH_OPTION_STRING, "'windows'",
                       "Windows over the corpus as one stream, or whole documents kept apart",
                       "windows|documents"),
        },
}))
