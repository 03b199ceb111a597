// Back-translation: translate real text, then learn to translate the result back into it.
#include "tasks/library/seq2seq.hpp"

namespace {

class BackTranslation {
 public:
  explicit BackTranslation(const th::Host& host)
      : generator_name_(host.find<std::string>("generator")),
        temperature_(host.get<th::Knots>("temperature")),
        quantize_(host.get<std::string>("quantize")),
        label_smoothing_(host.get<double>("label_smoothing")),
        max_ratio_(host.get<double>("max_ratio")) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    if (generator_name_) {
      model_ = tasks::Seq2Seq::declare(setup, info, {&th_direction::from});
      generator_ = tasks::Seq2Seq(setup.frozen(*generator_name_));
      for (const th_direction& direction : setup.directions()) check_generator(direction);
    } else {
      model_ = tasks::Seq2Seq::declare(setup, info, {&th_direction::from, &th_direction::to});
      generator_ = model_;
    }
    tasks::check_quantize_option(generator_.predictor(), quantize_);
    info.flags = TH_TASK_SOURCES_ONLY;
    info.columns = TH_COLUMN_TEXT;
    info.label_smoothing = label_smoothing_;
    setup.add_measure("copy_rate", false);
    setup.add_measure("empty_rate", false);
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    const th::Predictor& predictor = model_.predictor();
    const std::vector<th::Tokens> translations = translate(request, output);
    for (size_t i = 0; i < request.size(); ++i) {
      const std::string original = predictor.decode(real_text(request[i]));
      const std::string translation = predictor.decode(translations[i]);
      const bool empty = translation.find_first_not_of(" \t\r\n") == std::string::npos;
      output.measure("copy_rate", translation == original ? 1 : 0);
      output.measure("empty_rate", empty ? 1 : 0);
      output.sample(std::string(original).append(" => ").append(translation));
      if (empty && request.training()) {
        output.tally(i, "dropped: the translation is empty");
        continue;
      }
      model_.emit_example(request, output, i,
                          tasks::encoder_input(predictor, request.to(), translations[i]),
                          request.from(), model_.target(request.from(), real_text(request[i])));
    }
  }

  // With this, `trainhost generate` can translate with a model that was trained on no parallel
  // data.
  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      th::Sequence source =
          tasks::encoder_input(model_.predictor(), request.from(), real_text(request[i]));
      output.example(i, model_.prompt(output, i, std::move(source), request.to(), max_ratio_));
    }
  }

 private:
  static th::TokenSpan real_text(th::Record record) { return record.integers(TH_COLUMN_TEXT); }

  void check_generator(const th_direction& direction) const {
    if (generator_.predictor().find_language(direction.from) &&
        generator_.can_generate(direction.to)) {
      return;
    }
    throw th::OptionError("generator", std::string("names a model that does not translate from '") +
                                           direction.from + "', the real text's language, to '" +
                                           direction.to + "'");
  }

  // Translates each record into request.to(). The results use the tokenizer of the model in
  // training.
  std::vector<th::Tokens> translate(const th::Request& request,
                                    const th::TaskOutput& output) const {
    std::vector<th::Sequence> sources(request.size());
    for (size_t i = 0; i < request.size(); ++i) {
      sources[i] = tasks::encoder_input(generator_.predictor(), request.from(),
                                        retokenize(real_text(request[i]), model_, generator_));
    }
    auto decoding = th::sized<th_decoding>();
    decoding.temperature = request.training() ? temperature_.at(request.step()) : 0;
    decoding.quantization = tasks::quantization_for(request, quantize_);
    std::vector<th::Tokens> translations;
    for (const auto& hypotheses :
         generator_.translate(request, output, std::move(sources), decoding, max_ratio_)) {
      translations.push_back(retokenize(hypotheses.front().tokens, generator_, model_));
    }
    return translations;
  }

  // A frozen generator has its own tokenizer, so tokens are converted by decoding and encoding
  // them.
  th::Tokens retokenize(th::TokenSpan tokens, const tasks::Seq2Seq& from,
                        const tasks::Seq2Seq& to) const {
    if (!generator_name_) return {tokens.begin(), tokens.end()};
    return to.predictor().encode(from.predictor().decode(tokens));
  }

  std::optional<std::string> generator_name_;
  th::Knots temperature_;
  std::string quantize_;
  double label_smoothing_;
  double max_ratio_;
  tasks::Seq2Seq model_;
  tasks::Seq2Seq generator_;
};

}  // namespace

TH_EXPORT(th::task<BackTranslation>({
    .name = "back_translation",
    .summary = "Back-translation: translates real text in `from` to `to`, and learns the way back",
    .options =
        {
            th::option("generator", TH_OPTION_STRING, nullptr,
                       "The [frozen] model that translates; by default the model in training"),
            th::option("temperature", TH_OPTION_KNOTS, "0",
                       "Translations are sampled at this temperature; 0 is greedy", "[0, inf)",
                       TH_OPTION_MUTABLE),
            tasks::quantize_option,
            tasks::label_smoothing_option,
            tasks::max_ratio_option("3"),
        },
}))
