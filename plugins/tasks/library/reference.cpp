#include "tasks/library/reference.hpp"

#include <numeric>

#include "tasks/library/logits.hpp"

namespace tasks {
namespace {

// Without gradients, a batch of this size takes little memory and still fills a device.
constexpr size_t kInferenceTokens = 2048;

size_t token_count(const th::Example& example) {
  size_t count = 0;
  for (const th::Sequence& sequence : example.sequences) count += sequence.tokens.size();
  return count;
}

void check_vocabulary(const th::Predictor& own, const th::Predictor& other, const char* option) {
  th::Tokens all(std::min(own.vocab_size(), other.vocab_size()));
  std::iota(all.begin(), all.end(), 0);
  const auto differs = [&](int32_t id) { return own.decode({&id, 1}) != other.decode({&id, 1}); };
  if (own.tokenizer_size() != other.tokenizer_size() || std::ranges::any_of(all, differs)) {
    throw th::OptionError(option, "must have the same tokenizer as the model");
  }
  if (const int32_t first_new = other.vocab_size(); first_new < own.vocab_size()) {
    throw th::OptionError(option, "lacks the token " + own.decode({&first_new, 1}) +
                                      ", which this run adds. Use a model that has been trained "
                                      "with it, as by sft, or set chat = false in the data.");
  }
}

}  // namespace

Reference::Reference(const th::TaskSetup& setup, th::Predictor model, const char* option)
    : model_(model), context_(std::min(model.model().context, setup.predictor().model().context)) {
  check_vocabulary(setup.predictor(), model, option);
  for (const auto [from, to] : setup.directions()) {
    for (const char* language : {from, to}) {
      if (const std::optional<int32_t> own = setup.predictor().find_language(language)) {
        languages_[*own] = model.find_language(language).value_or(0);
      }
    }
  }
}

void Reference::infer(std::vector<th::Example> examples,
                      const std::function<void(const th::Forward&)>& visit) const {
  for (th::Example& example : examples) {
    for (th::Sequence& sequence : example.sequences) {
      for (int32_t& id : sequence.languages) id = languages_.contains(id) ? languages_.at(id) : 0;
    }
  }
  model_.infer(examples, visit);
}

void Reference::add_log_probs(std::span<th::Example> examples, const char* column,
                              double temperature) const {
  std::vector<float> values;
  const auto keep = [&](const th::Forward& forward) {
    for (const LabelChunk chunk : label_chunks(forward, model_)) {
      const th::Tensor own = at_labels(log_softmax_of(forward, chunk, temperature), forward, chunk);
      std::ranges::copy(own.to_vector<float>(), std::back_inserter(values));
    }
  };
  for (auto next = examples.begin(); next != examples.end();) {
    std::vector<th::Example> batch;
    for (size_t tokens = 0; next != examples.end() && tokens < kInferenceTokens; ++next) {
      tokens += token_count(batch.emplace_back(*next));
    }
    infer(std::move(batch), keep);
  }
  std::span<const float> rest = values;
  for (th::Example& example : examples) {
    for (th::Sequence& sequence : example.sequences) {
      if (sequence.attention == TH_CAUSAL) rest = add_labelled_column(sequence, column, rest);
    }
  }
}

}  // namespace tasks
