#include "host/cli/example_printer.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <trainhost/random.hpp>

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kOpen = "⟦";
constexpr std::string_view kClose = "⟧";

class SequencePrinter {
 public:
  SequencePrinter(const Vocabulary& vocabulary, const th::Sequence& sequence)
      : vocabulary_(vocabulary), tokens_(sequence.tokens), labels_(sequence.labels) {}

  // Whether each label is the token that follows, as in language modelling.
  bool predicts_next_tokens() const {
    for (size_t at = 0; at + 1 < tokens_.size(); ++at) {
      if (labels_[at] != TH_NO_LABEL && labels_[at] != tokens_[at + 1]) return false;
    }
    return labels_.back() < vocabulary_.size();
  }

  // As in "Hello ⟦there⟧".
  std::string with_trained_runs() {
    if (labels_.back() != TH_NO_LABEL) tokens_.push_back(labels_.back());
    const auto is_trained = [&](size_t at) { return at > 0 && labels_[at - 1] != TH_NO_LABEL; };
    std::string text;
    for (size_t begin = 0, end = 0; begin < tokens_.size(); begin = end) {
      while (end < tokens_.size() && is_trained(end) == is_trained(begin)) ++end;
      text += is_trained(begin) ? fmt::format("{}{}{}", kOpen, decode(begin, end), kClose)
                                : decode(begin, end);
    }
    return text;
  }

  // As in "Hello ⟦<mask>→there⟧". A label that is no token is shown as its number.
  std::string with_each_label(bool labels_are_tokens) const {
    std::string text;
    size_t begin = 0;
    for (size_t at = 0; at < tokens_.size(); ++at) {
      if (labels_[at] == TH_NO_LABEL) continue;
      const std::string label = labels_are_tokens
                                    ? vocabulary_.decode({&labels_[at], 1}, TH_TEXT_CONTINUES)
                                    : std::to_string(labels_[at]);
      text +=
          fmt::format("{}{}{}→{}{}", decode(begin, at), kOpen, decode(at, at + 1), label, kClose);
      begin = at + 1;
    }
    return text + decode(begin, tokens_.size());
  }

 private:
  std::string decode(size_t begin, size_t end) const {
    return vocabulary_.decode(th::TokenSpan(tokens_).subspan(begin, end - begin),
                              begin > 0 ? TH_TEXT_CONTINUES : 0);
  }

  const Vocabulary& vocabulary_;
  th::Tokens tokens_;
  th::Tokens labels_;
};

void print_example(const Example& example, const std::string& title, const Task& task,
                   const Vocabulary& vocabulary) {
  size_t tokens = 0;
  size_t trained = 0;
  std::string text;
  for (const th::Sequence& sequence : example.sequences) {
    tokens += sequence.tokens.size();
    trained += sequence.labels.size() - std::ranges::count(sequence.labels, TH_NO_LABEL);
    SequencePrinter printer(vocabulary, sequence);
    const bool is_text = sequence.attention == TH_CAUSAL && printer.predicts_next_tokens() &&
                         !task.classifier_head();
    text += "\n" +
            (is_text ? printer.with_trained_runs() : printer.with_each_label(!task.has_own_loss()));
  }
  fmt::print("\n# {}: {} tokens, {} trained{}\n", title, tokens, trained,
             boost::replace_all_copy(printable(text), "\n", "\n#   "));
}

void print_examples_of(const Task& task, const Direction& direction, const Corpus& corpus,
                       size_t count, uint64_t key, const Vocabulary& vocabulary) {
  size_t shown = 0;
  for (uint64_t index = 0; index < corpus.size() && shown < count; ++index) {
    const TaskOutput output = task.prepare({.direction = direction,
                                            .step = std::max<int64_t>(task.config().start_step, 1),
                                            .training = true,
                                            .records = {corpus.at(index, 0)},
                                            .keys = {th_random(key, index)}});
    for (const auto& [record, what] : output.events)
      fmt::print("\n# {}, record {}: {}\n", task.label(direction), index + 1, what);
    for (const Example& example : output.examples) {
      if (shown == count) break;
      print_example(example, fmt::format("{}, example {}", task.label(direction), ++shown), task,
                    vocabulary);
    }
    // A task that generates may well keep nothing, and each try is slow.
    if (!task.has_flag(TH_TASK_PURE) && index + 1 == count) break;
  }
}

}  // namespace

void print_examples(ModelContext& context, Datasets& data, size_t count, int64_t seed) {
  const auto is_pure = [](const Task& task) { return task.has_flag(TH_TASK_PURE); };
  const bool has_weights =
      context.mesh().all.size() == 1 && !std::ranges::all_of(context.tasks(), is_pure);
  if (has_weights) context.load_weights(false);
  const Vocabulary& vocabulary = context.predictor().vocabulary();
  fmt::print("\n# The loss is on the tokens between {} and {}.\n", kOpen, kClose);
  for (const Task& task : context.tasks()) {
    if (!is_pure(task) && !has_weights) {
      fmt::print("\n# {} runs the model to make its examples, which takes the whole mesh.\n",
                 task.name());
      continue;
    }
    for (const Direction& direction : task.directions()) {
      for (const Datasets::Selection& selection : task.select(data, direction, "train")) {
        print_examples_of(task, direction, *data.open(selection, task.info(), vocabulary), count,
                          th::subkey(seed, "examples"), vocabulary);
      }
    }
  }
}

}  // namespace trainhost
