// Translation: write a pair's target, given its source.
#include <boost/algorithm/string/replace.hpp>

#include "tasks/library/seq2seq.hpp"
#include "tasks/library/words.hpp"

namespace {

class Translation {
 public:
  explicit Translation(const th::Host& host)
      : label_smoothing_(host.get<double>("label_smoothing")),
        max_ratio_(host.get<double>("max_ratio")),
        prefix_(host.find<std::string>("prefix").value_or("")) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    model_ = tasks::Seq2Seq::declare(setup, info, {&th_direction::to});
    if (!prefix_.empty() && !model_.has_encoder()) {
      throw th::OptionError("prefix", "needs an encoder-decoder model, such as T5");
    }
    info.flags = TH_TASK_PURE | TH_TASK_PAIRS;
    info.label_smoothing = label_smoothing_;
    info.default_metrics = "bleu";
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      model_.emit_example(request, output, i, source(request, i), request.to(),
                          model_.target(request.to(), request[i].integers(TH_COLUMN_TARGET)));
    }
  }

  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      output.example(i, model_.prompt(output, i, source(request, i), request.to(), max_ratio_));
    }
  }

  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    std::vector<th::Sequence> sources(request.size());
    for (size_t i = 0; i < request.size(); ++i) sources[i] = source(request, i);
    const auto hypotheses =
        model_.translate(request, output, std::move(sources), request.decoding(), max_ratio_);
    for (size_t i = 0; i < request.size(); ++i) {
      const th::Record record = request[i];
      std::vector<std::string> answers;
      for (const th::Hypothesis& each : hypotheses[i]) {
        answers.push_back(model_.predictor().decode(each.tokens));
      }
      tasks::report_result(
          output, i, record.text("source.raw"), answers,
          record.has("target.raw") ? std::optional(record.text("target.raw")) : std::nullopt);
    }
  }

 private:
  th::Sequence source(const th::Request& request, size_t index) const {
    const th::Record record = request[index];
    if (record.has("source.spans")) return labelled_source(request.from(), record);
    return tasks::encoder_input(model_.predictor(), request.from(),
                                with_prefix(request, record.integers(TH_COLUMN_SOURCE)));
  }

  // The tokens of the prefix and the source as one text. The source is encoded again only if its
  // first token has to join the prefix, since decoding loses what was unknown.
  th::Tokens with_prefix(const th::Request& request, th::TokenSpan source) const {
    if (prefix_.empty()) return {source.begin(), source.end()};
    const th::Predictor& predictor = model_.predictor();
    std::string prefix = boost::replace_all_copy(prefix_, "{from}", request.from());
    boost::replace_all(prefix, "{to}", request.to());
    th::Tokens tokens = predictor.encode(prefix.substr(0, prefix.find_last_not_of(' ') + 1));
    tokens.insert(tokens.end(), source.begin(), source.end());
    const std::string text = prefix + predictor.decode(source);
    return predictor.decode(tokens) == text ? tokens : predictor.encode(text);
  }

  // Each token takes its word's span label, and the special tokens take 0.
  th::Sequence labelled_source(std::string_view language, th::Record record) const {
    if (!model_.has_encoder()) {
      throw th::InputError("span labels need an encoder-decoder model, such as `transformer`");
    }
    if (!prefix_.empty()) throw th::OptionError("prefix", "does not go with span labels");
    const std::string_view text = record.text("source.words");
    const th::TokenSpan labels = record.integers("source.spans");
    const std::vector<th::Tokens> words = tasks::encode_words(model_.predictor(), text);
    tasks::require_one_for_each_word("span labels", labels.size(), words.size(), text);
    th::Tokens tokens;
    th::Tokens spans(tasks::bos_tokens(model_.predictor()).size());
    for (size_t i = 0; i < words.size(); ++i) {
      tokens.insert(tokens.end(), words[i].begin(), words[i].end());
      spans.insert(spans.end(), words[i].size(), labels[i]);
    }
    spans.push_back(0);
    th::Sequence made = tasks::encoder_input(model_.predictor(), language, tokens);
    made.more_integers.emplace_back("spans", std::move(spans));
    return made;
  }

  double label_smoothing_;
  double max_ratio_;
  std::string prefix_;
  tasks::Seq2Seq model_;
};

}  // namespace

TH_EXPORT(th::task<Translation>({
    .name = "translation",
    .summary = "Translation: writes a pair's target, given its source",
    .options = {tasks::label_smoothing_option, tasks::max_ratio_option("3"),
                th::option("prefix", TH_OPTION_STRING, nullptr,
                           "Text before every source, such as T5's 'summarize: '; {from} and {to} "
                           "are the languages")},
}))
