// Causal language modelling: predict each token from those before it.
#include "tasks/library/sequence.hpp"

namespace {

class Clm {
 public:
  explicit Clm(const th::Host& host) : host_(host) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    const bool pairs = tasks::has_pairs(setup);
    const auto packing = host_.get<std::string>("packing");
    windows_ = !pairs && packing == "windows";
    completions_ = packing == "completions";
    if (pairs && completions_) throw th::OptionError("packing", "takes prompts, not from and to");
    length_ = tasks::sequence_length(host_.find<int32_t>("length"), setup, !pairs && !completions_);
    info.columns = completions_ ? "prompt completion" : TH_COLUMN_TEXT " " TH_COLUMN_LOSS_MASK;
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
      } else if (completions_) {
        emit_completion(request, output, i);
      } else {
        emit_text(request[i], output, i);
      }
    }
  }

  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      if (request.to().empty()) {
        output.example(i, {{{.tokens = with_start_token(request[i].integers(TH_COLUMN_TEXT))}}});
      } else if (auto pair = pair_of(request, output, i)) {
        pair->labels.clear();
        output.example(i, {{*std::move(pair)}});
      }
    }
  }

 private:
  th::Tokens with_start_token(th::TokenSpan text) const {
    const bool is_mid_stream = windows_ || (completions_ && predictor_.layout_version() == 0);
    return predictor_.prompt(text, is_mid_stream ? TH_TEXT_CONTINUES : 0);
  }

  void emit_text(th::Record record, const th::TaskOutput& output, size_t index) const {
    const th::TokenSpan text = record.integers(TH_COLUMN_TEXT);
    th::Tokens tokens = windows_ ? th::Tokens(text.begin(), text.end()) : with_start_token(text);
    if (!windows_) tokens.push_back(predictor_.end_token());
    std::string loss_mask(record.has(TH_COLUMN_LOSS_MASK) ? record.text(TH_COLUMN_LOSS_MASK) : "");
    loss_mask.insert(0, tokens.size() - loss_mask.size(), '\1');
    // A document longer than `length` goes on in further sequences, so that none of it is lost.
    for (size_t start = 0; start + 1 < tokens.size(); start += length_) {
      const size_t size = std::min(length_ + 1, tokens.size() - start);
      th::Sequence sequence = th::next_token_sequence(std::span(tokens).subspan(start, size));
      for (size_t at = 0; at < sequence.labels.size(); ++at) {
        if (loss_mask[start + at + 1] == 0) sequence.labels[at] = TH_NO_LABEL;
      }
      output.example(index, {{std::move(sequence)}});
    }
  }

  void emit_completion(const th::Request& request, const th::TaskOutput& output,
                       size_t record) const {
    if (!request[record].has("prompt") || !request[record].has("completion")) {
      throw th::OptionError("packing", R"(needs data with columns = ["prompt", "completion"])");
    }
    const th::TokenSpan completion = request[record].integers("completion");
    th::Tokens tokens = with_start_token(request[record].integers("prompt"));
    if (tokens.size() + completion.size() > length_) {
      if (!tasks::keep_overlong(request, output, record)) return;
      // Truncate the prompt from the left, since its end matters most for the completion.
      const size_t kept =
          std::min(tokens.size(), length_ - std::min(completion.size(), length_ / 2));
      tokens.erase(tokens.begin(), tokens.end() - static_cast<ptrdiff_t>(kept));
    }
    const size_t given = tokens.size();
    tokens.insert(tokens.end(), completion.begin(), completion.end());
    th::Sequence sequence =
        tasks::completion_sequence(predictor_, request.from(), std::move(tokens), given);
    tasks::truncate(sequence, length_);
    output.example(record, {{std::move(sequence)}});
  }

  // A pair as the sequence "<eos> source <eos> target". Both sides count in the loss.
  std::optional<th::Sequence> pair_of(const th::Request& request, const th::TaskOutput& output,
                                      size_t record) const {
    auto pair = tasks::concatenate_pair(predictor_, request, output, record, length_, false);
    if (pair) {
      pair->attention = TH_CAUSAL;
      pair->labels = pair->tokens;
      std::ranges::rotate(pair->tokens, pair->tokens.end() - 1);
      pair->tokens.front() = with_start_token({}).front();
    }
    return pair;
  }

  th::Host host_;
  size_t length_ = 0;
  bool windows_ = false;
  bool completions_ = false;
  th::Predictor predictor_;
};

}  // namespace

TH_EXPORT(th::task<Clm>({
    .name = "clm",
    .summary = "Causal language modelling: predicts each token from those before it",
    .options = {tasks::length_option, th::option("packing", TH_OPTION_STRING, "'windows'",
                                                 "Windows over the corpus as one stream, whole "
                                                 "documents, or only each prompt's completion",
                                                 "windows|documents|completions")},
}))
