// A model and its vocabulary, as a task uses them; predictor.h explains the calls.
#pragma once

#include <trainhost/predictor.h>

#include <functional>
#include <optional>
#include <trainhost/example.hpp>

namespace th {

class Forward {
 public:
  explicit Forward(const th_forward* forward) : forward_(forward) {}

  const th_batch& batch() const { return *forward_->batch; }
  Tensor hidden() const { return Tensor::share(forward_->hidden); }
  Tensor rows() const { return Tensor::share(forward_->rows); }
  Tensor labels() const { return Tensor::share(forward_->labels); }

  Tensor log_probs() const {
    return Tensor::from(
        [&](th_tensor** result) { check(forward_->log_probs(forward_->context, result)); });
  }
  Tensor logits(const Tensor& rows) const {
    return Tensor::from([&](th_tensor** result) {
      check(forward_->logits(forward_->context, rows.get(), result));
    });
  }

  int64_t step() const { return forward_->step; }
  void measure(const char* name, const Tensor& sum, double count = 1) const {
    check(forward_->measure(forward_->context, name, sum.get(), count));
  }
  void add_loss(const Tensor& term) const {
    check(forward_->add_loss(forward_->context, term.get()));
  }

 private:
  const th_forward* forward_;
};

struct Hypothesis {
  Tokens tokens;
  double score = 0;
  bool ended = false;
  // Whether it was a stop string that ended it.
  bool stopped = false;
  std::vector<float> log_probs{};
  int32_t end_token = -1;
};

class Predictor {
 public:
  Predictor() = default;
  explicit Predictor(const th_predictor* predictor) : predictor_(predictor) {}

  const th_model_info& model() const { return *predictor_->model; }
  int32_t tokenizer_size() const { return predictor_->tokenizer_size; }
  int32_t vocab_size() const { return predictor_->vocab_size(predictor_->context); }
  int32_t end_token() const { return predictor_->end_token; }
  int32_t layout_version() const { return predictor_->layout_version; }

  std::optional<int32_t> find_token(std::string_view name) const {
    return found(predictor_->find_token(predictor_->context, borrow(name)));
  }
  std::optional<int32_t> find_language(std::string_view name) const {
    return found(predictor_->find_language(predictor_->context, borrow(name)));
  }

  Tokens encode(std::string_view text, uint32_t flags = 0) const {
    return collect<Tokens>([&](const th_sink* ids) {
      check(predictor_->encode(predictor_->context, borrow(text), flags, ids));
    });
  }
  std::string decode(TokenSpan ids, uint32_t flags = 0) const {
    return collect<std::string>([&](const th_sink* text) {
      check(predictor_->decode(predictor_->context, ids.data(), ids.size(), flags, text));
    });
  }

  std::vector<th_input_part> input_template(int32_t texts) const {
    return collect<std::vector<th_input_part>>([&](const th_sink* parts) {
      check(predictor_->input_template(predictor_->context, texts, parts));
    });
  }

  // The text as a decoder reads it, to continue it or to learn from it: see th_prompt_start.
  Tokens prompt(TokenSpan text, uint32_t flags = 0) const {
    const int32_t start = th_prompt_start(predictor_, text.size(), flags);
    Tokens tokens(text.begin(), text.end());
    if (start >= 0) tokens.insert(tokens.begin(), start);
    return tokens;
  }

  // For each prompt, its hypotheses, best first.
  std::vector<std::vector<Hypothesis>> generate(std::span<const Example> prompts,
                                                std::span<const uint64_t> keys,
                                                const th_decoding& decoding) const {
    if (keys.size() != prompts.size()) throw std::logic_error("each prompt needs a key");
    std::vector<std::vector<Hypothesis>> hypotheses(prompts.size());
    auto keep = [&](const th_hypothesis* each) {
      hypotheses.at(each->prompt)
          .push_back({{each->tokens, each->tokens + each->token_count},
                      each->score,
                      each->ended != 0,
                      each->ended == TH_ENDED_BY_STOP_STRING,
                      {each->log_probs, each->log_probs + each->log_prob_count},
                      each->end_token});
    };
    check(predictor_->generate(predictor_->context, ExampleViews(prompts).data(), keys.data(),
                               prompts.size(), &decoding, callback_of(keep), &keep));
    return hypotheses;
  }

  void infer(std::span<const Example> examples,
             const std::function<void(const Forward&)>& visit) const {
    auto unwrap = [&](const th_forward* forward) { visit(Forward(forward)); };
    check(predictor_->infer(predictor_->context, ExampleViews(examples).data(), examples.size(),
                            callback_of(unwrap), &unwrap));
  }

 private:
  static std::optional<int32_t> found(int32_t id) {
    return id < 0 ? std::nullopt : std::optional(id);
  }

  const th_predictor* predictor_ = nullptr;
};

}  // namespace th
