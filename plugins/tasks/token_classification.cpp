// Token classification: tag each word, by a linear head on the hidden state of its first token.
#include <set>

#include "common/unicode.hpp"
#include "tasks/library/classifier.hpp"
#include "tasks/library/sequence.hpp"
#include "tasks/library/words.hpp"

namespace {

class TokenClassification {
 public:
  static constexpr const char* kKind = TH_TOKEN_CLASSIFIER;

  void inherit_labels(tasks::HeadLabels labels) { inherited_ = std::move(labels.names); }

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    if (tags_.empty()) learn_tags(setup.training_data());
    const int64_t count = std::ssize(tags_);
    setup.add_parameter({.name = "head.weight",
                         .shape = {count, predictor_.model().width},
                         .init = {TH_INIT_NORMAL, 0.02}});
    setup.add_parameter({.name = "head.bias", .shape = {count}, .role = TH_ROLE_BIAS});
    info.flags = TH_TASK_PURE;
    info.columns = TH_COLUMN_TEXT;
    info.needs = is_causal() ? TH_MODEL_CAUSAL : TH_MODEL_BIDIRECTIONAL;
    info.default_metrics = "entity_f1";
  }

  void bind(std::vector<th::Tensor> parameters) {
    weight_ = std::move(parameters.at(0));
    bias_ = std::move(parameters.at(1));
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      const std::string_view text = request[i].text("text.words");
      const std::vector<th::Tokens> words = encode(text);
      const th::Tokens labels = labels_of(request[i].text("text.tags"));
      tasks::require_one_for_each_word("tags", labels.size(), words.size(), text);
      if (std::ranges::count(labels, TH_NO_LABEL) > 0) {
        output.tally(i, "left out of the loss: a tag that the training data lacks");
      }
      for (const th::Example& example : examples_of(request.from(), words, labels)) {
        output.example(i, example);
      }
    }
  }

  th::Tensor loss(const th::Forward& forward) const {
    constexpr int sum = 2;  // at::Reduction::Sum
    return logits(forward).call("cross_entropy_loss", forward.labels(),
                                th::keyword("reduction", sum));
  }

  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    const std::vector<int32_t> labels = classify(request);
    auto label = labels.begin();
    for (size_t i = 0; i < request.size(); ++i) {
      std::string words;
      std::string tags;
      for (const std::string_view word : unicode::words(request[i].text("text.raw"))) {
        tasks::append_item(words, word);
        tasks::append_item(tags, tags_.at(*label++));
      }
      if (request[i].has("text.tags")) {
        output.result(i, {th::column("words", words), th::column("hypothesis", tags),
                          th::column("reference", request[i].text("text.tags"))});
      } else {
        output.result(i, {th::column("words", words), th::column("tags", tags)});
      }
    }
  }

  tasks::HeadLabels labels() const { return {tags_}; }

  std::string save() const {
    std::string state;
    for (const std::string& tag : tags_) tasks::append_item(state, tag);
    return state;
  }

  void load(std::string_view state) {
    const std::vector<std::string_view> tags = unicode::words(state);
    tags_.assign(tags.begin(), tags.end());
  }

 private:
  bool is_causal() const { return predictor_.model().abilities == TH_MODEL_CAUSAL; }

  // Encodes each word after exactly one space. A pretrained encoder gets a space before the first
  // word too, as with add_prefix_space in transformers, since RoBERTa tokenises a word differently
  // without it.
  std::vector<th::Tokens> encode(std::string_view text) const {
    if (predictor_.layout_version() == 0) return tasks::encode_words(predictor_, text);
    std::string spaced;
    for (const std::string_view word : unicode::words(text)) tasks::append_item(spaced, word);
    if (is_causal() || !predictor_.find_token(TH_TOKEN_END_ONLY)) {
      return tasks::encode_words(predictor_, spaced);
    }
    return tasks::encode_words(predictor_, " " + spaced, TH_TEXT_CONTINUES);
  }

  void learn_tags(const th::RecordSource& data) {
    std::set<std::string> found;
    data.for_each([&](th::Record record) {
      for (const th_column& column : record.columns()) {
        if (!std::string_view(column.name).ends_with(".tags")) continue;
        for (const std::string_view tag : unicode::words(th::text_of(column))) {
          found.emplace(tag);
        }
      }
    });
    const auto is_inherited = [&](const std::string& tag) {
      return std::ranges::count(inherited_, tag) > 0;
    };
    const auto is_word = [](const std::string& tag) { return unicode::words(tag).size() == 1; };
    if (std::ranges::all_of(found, is_inherited) && std::ranges::all_of(inherited_, is_word)) {
      tags_ = inherited_;
    } else {
      tags_.assign(found.begin(), found.end());
    }
    if (tags_.empty()) {
      throw th::InputError("its training data has no tags; give it a dataset such as `conll`");
    }
  }

  th::Tokens labels_of(std::string_view tags) const {
    th::Tokens labels;
    for (const std::string_view tag : unicode::words(tags)) {
      const auto found = std::ranges::find(tags_, tag);
      labels.push_back(found == tags_.end() ? TH_NO_LABEL
                                            : static_cast<int32_t>(found - tags_.begin()));
    }
    return labels;
  }

  // A sentence longer than the context goes on in further examples, so that every word is tagged.
  std::vector<th::Example> examples_of(std::string_view language, std::span<const th::Tokens> words,
                                       th::TokenSpan labels) const {
    const size_t room = tasks::max_text_tokens(predictor_, predictor_.model().context);
    std::vector<th::Example> examples;
    for (size_t next = 0; next < words.size();) {
      th::Tokens tokens;
      th::Tokens token_labels;
      do {
        token_labels.push_back(labels[next]);
        tokens.insert(tokens.end(), words[next].begin(), words[next].end());
        tokens.resize(std::min(tokens.size(), room));  // Only a lone word can be this long.
        token_labels.resize(tokens.size(), TH_NO_LABEL);
        ++next;
      } while (next < words.size() && tokens.size() + words[next].size() <= room);
      th::Sequence sequence = tasks::encoder_input(predictor_, language, tokens);
      token_labels.push_back(TH_NO_LABEL);
      token_labels.insert(token_labels.begin(), sequence.tokens.size() - token_labels.size(),
                          TH_NO_LABEL);
      sequence.labels = std::move(token_labels);
      if (is_causal()) sequence.attention = TH_CAUSAL;
      examples.push_back({{std::move(sequence)}});
    }
    return examples;
  }

  // [labelled words, tags]
  th::Tensor logits(const th::Forward& forward) const {
    return forward.hidden().call("index_select", 0, forward.rows()).call("linear", weight_, bias_);
  }

  // The likeliest label of every word in the request, in order.
  std::vector<int32_t> classify(const th::Request& request) const {
    std::vector<th::Example> examples;
    for (size_t i = 0; i < request.size(); ++i) {
      const auto words = encode(request[i].text("text.raw"));
      // The labels are dummies, which only mark the first token of each word.
      std::ranges::move(examples_of(request.from(), words, th::Tokens(words.size())),
                        std::back_inserter(examples));
    }
    std::vector<int32_t> labels;
    if (examples.empty()) return labels;
    predictor_.infer(examples, [&](const th::Forward& forward) {
      labels = logits(forward).call("argmax", 1).to_vector<int32_t>();
    });
    return labels;
  }

  th::Predictor predictor_;
  std::vector<std::string> inherited_;
  // A label is an index into these.
  std::vector<std::string> tags_;
  th::Tensor weight_;
  th::Tensor bias_;
};

}  // namespace

TH_EXPORT(tasks::classifier_task<TokenClassification>({
    .name = "token_classification",
    .summary = "Token classification: gives each word one of the training data's tags",
}))
