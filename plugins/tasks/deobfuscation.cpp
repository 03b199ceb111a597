// Deobfuscation: recover the names that placeholders such as VAR_0 stand for in code.
#include <map>

#include "common/unicode.hpp"
#include "tasks/library/dictionary.hpp"
#include "tasks/library/seq2seq.hpp"
#include "tasks/library/words.hpp"

namespace {

// Each placeholder is one special token. The model writes each hidden one followed by its name.
class Deobfuscation {
 public:
  explicit Deobfuscation(const th::Host& host)
      : host_(host),
        hide_(host.get<th::Knots>("hide")),
        hide_in_evaluation_(host.get<double>("hide_in_evaluation")),
        max_ratio_(host.get<double>("max_ratio")) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    model_ = tasks::Seq2Seq::declare(setup, info, {&th_direction::to});
    for (const auto& [prefix, option] :
         {std::pair{"CLASS_", "classes"}, {"FUNC_", "functions"}, {"VAR_", "variables"}}) {
      for (int32_t number = 0; number < host_.get<int32_t>(option); ++number) {
        const std::string placeholder = prefix + std::to_string(number);
        const int32_t token = setup.add_token(placeholder);
        tokens_[placeholder] = token;
        placeholders_[token] = placeholder;
      }
    }
    info.flags = TH_TASK_PURE | TH_TASK_PAIRS;
    info.label_smoothing = host_.get<double>("label_smoothing");
    info.default_metrics = "subtoken";
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      tasks::ObfuscatedCode obfuscated = obfuscate(request, i);
      const auto lacks_token = [&](const tasks::DictionaryEntry& entry) {
        return !tokens_.contains(entry.placeholder);
      };
      if (std::erase_if(obfuscated.hidden, lacks_token) > 0) {
        output.tally(i, "cut: a placeholder beyond `classes`, `functions` or `variables`");
      }
      model_.emit_example(request, output, i, source(request, obfuscated.code), request.to(),
                          model_.target(request.to(), encode(obfuscated.hidden)));
    }
  }

  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    std::vector<tasks::ObfuscatedCode> obfuscated(request.size());
    std::vector<th::Sequence> sources(request.size());
    for (size_t i = 0; i < request.size(); ++i) {
      obfuscated[i] = obfuscate(request, i);
      sources[i] = source(request, obfuscated[i].code);
    }
    const auto hypotheses =
        model_.translate(request, output, std::move(sources), request.decoding(), max_ratio_);
    for (size_t i = 0; i < request.size(); ++i) {
      std::optional<std::string> reference;
      if (request[i].has(TH_COLUMN_TARGET)) reference = format_dictionary(obfuscated[i].hidden);
      std::vector<std::string> answers;
      for (const th::Hypothesis& each : hypotheses[i]) {
        answers.push_back(format_dictionary(decode(each.tokens)));
      }
      tasks::report_result(output, i, obfuscated[i].code, answers, reference);
    }
  }

 private:
  tasks::ObfuscatedCode obfuscate(const th::Request& request, size_t index) const {
    const th::Record record = request[index];
    const auto text = [&](const char* tokens, const char* raw) {
      if (record.has(raw)) return std::string(record.text(raw));
      return record.has(tokens) ? model_.predictor().decode(record.integers(tokens)) : "";
    };
    th::Random random = request.random(index);
    return tasks::partially_obfuscate(
        {text(TH_COLUMN_SOURCE, "source.raw"),
         tasks::parse_dictionary(text(TH_COLUMN_TARGET, "target.raw"))},
        request.training() ? hide_.at(request.step()) : hide_in_evaluation_, random);
  }

  th::Sequence source(const th::Request& request, std::string_view code) const {
    th::Tokens tokens;
    std::string text;
    for (const std::string_view run : tasks::split_identifiers(code)) {
      if (const auto placeholder = tokens_.find(run); placeholder != tokens_.end()) {
        tasks::append_text(tokens, model_.predictor(), std::exchange(text, {}));
        tokens.push_back(placeholder->second);
      } else {
        text += run;
      }
    }
    tasks::append_text(tokens, model_.predictor(), text);
    return tasks::encoder_input(model_.predictor(), request.from(), tokens);
  }

  th::Tokens encode(const tasks::Dictionary& dictionary) const {
    th::Tokens tokens;
    for (const tasks::DictionaryEntry& entry : dictionary) {
      tokens.push_back(tokens_.at(entry.placeholder));
      tasks::append_text(tokens, model_.predictor(), " " + entry.name);
    }
    return tokens;
  }

  // A name is the first word after its placeholder.
  tasks::Dictionary decode(const th::Tokens& tokens) const {
    const auto is_placeholder = [&](int32_t token) { return placeholders_.contains(token); };
    tasks::Dictionary dictionary;
    for (auto entry = std::ranges::find_if(tokens, is_placeholder); entry != tokens.end();) {
      const auto next = std::find_if(entry + 1, tokens.end(), is_placeholder);
      const std::string text = model_.predictor().decode({entry + 1, next}, TH_TEXT_CONTINUES);
      if (const auto words = unicode::words(text); !words.empty()) {
        dictionary.push_back({placeholders_.at(*entry), std::string(words.front())});
      }
      entry = next;
    }
    return dictionary;
  }

  th::Host host_;
  th::Knots hide_;
  double hide_in_evaluation_;
  double max_ratio_;
  tasks::Seq2Seq model_;
  std::map<std::string, int32_t, std::less<>> tokens_;
  std::map<int32_t, std::string> placeholders_;
};

}  // namespace

TH_EXPORT(th::task<Deobfuscation>({
    .name = "deobfuscation",
    .summary = "Deobfuscation: recovers the names that placeholders such as VAR_0 stand for",
    .options =
        {
            th::option("hide", TH_OPTION_KNOTS, "0.5",
                       "Share of the names that stay hidden in training; at least one does",
                       "[0, 1]", TH_OPTION_MUTABLE),
            th::option("hide_in_evaluation", TH_OPTION_FLOAT, "1", "The same share in evaluation",
                       "[0, 1]", TH_OPTION_MUTABLE),
            th::option("classes", TH_OPTION_INT, "100", "Number of placeholders CLASS_0, ...",
                       "[0, 10000]"),
            th::option("functions", TH_OPTION_INT, "200", "Number of placeholders FUNC_0, ...",
                       "[0, 10000]"),
            th::option("variables", TH_OPTION_INT, "200", "Number of placeholders VAR_0, ...",
                       "[0, 10000]"),
            tasks::label_smoothing_option,
            tasks::max_ratio_option("10"),
        },
}))
