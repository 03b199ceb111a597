// Denoising auto-encoding: reconstruct a text from a copy whose tokens are shuffled, dropped or
// masked.
#include <cmath>

#include "tasks/library/mask_options.hpp"
#include "tasks/library/seq2seq.hpp"

namespace {

class Denoising {
 public:
  explicit Denoising(const th::Host& host)
      : host_(host),
        shuffle_(host.get<double>("shuffle")),
        drop_(host.get<double>("drop")),
        blank_(host.get<double>("blank")) {
    const auto spans = host.get<std::string>("spans");
    if (spans == "none") return;
    const auto mean = host.get<double>("span_length");
    if (spans == "fixed" && mean != std::floor(mean)) {
      throw th::OptionError("span_length", "must be a whole number for fixed spans");
    }
    spans_ = {.mean = mean, .poisson = spans == "poisson"};
  }

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    model_ = tasks::Seq2Seq::declare(setup, info, {&th_direction::from, &th_direction::to});
    masker_ = tasks::declare_masker(host_, setup);
    info.flags = TH_TASK_PURE | (tasks::has_pairs(setup) ? TH_TASK_PAIRS : 0);
    info.columns = TH_COLUMN_TEXT;
    info.label_smoothing = host_.get<double>("label_smoothing");
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      th::Random random = request.random(i);
      const th::TokenSpan text = request[i].integers(tasks::input_column(request[i]).c_str());
      th::Sequence source = noised(request.from(), text, random);
      th::Sequence target = model_.target(request.from(), text);
      // A pair is denoised as one text, so that each side gives context for the other.
      if (!request.to().empty()) {
        const th::TokenSpan other = request[i].integers(TH_COLUMN_TARGET);
        source = tasks::concatenated(std::move(source), noised(request.to(), other, random));
        target = tasks::concatenated(std::move(target), model_.target(request.to(), other));
      }
      model_.emit_example(request, output, i, std::move(source), request.from(), std::move(target));
    }
  }

 private:
  th::Sequence noised(std::string_view language, th::TokenSpan text, th::Random& random) const {
    th::Tokens tokens = tasks::shuffle_locally(text, shuffle_, random);
    tokens = tasks::drop_tokens(tokens, drop_, random);
    tokens = spans_ ? tasks::mask_spans(tokens, blank_, *spans_, masker_, random)
                    : tasks::mask_tokens(tokens, blank_, masker_, random);
    return tasks::encoder_input(model_.predictor(), language, tokens);
  }

  th::Host host_;
  double shuffle_;
  double drop_;
  double blank_;
  std::optional<tasks::SpanLength> spans_;
  tasks::TokenMasker masker_;
  tasks::Seq2Seq model_;
};

}  // namespace

TH_EXPORT(th::task<Denoising>({
    .name = "denoising",
    .summary = "Denoising: writes a text or a pair again, given a shuffled and gappy copy",
    .options =
        {
            th::option("shuffle", TH_OPTION_FLOAT, "3",
                       "Tokens move fewer than this many places; 1 or less keeps the order",
                       "[0, inf)", TH_OPTION_MUTABLE),
            th::option("drop", TH_OPTION_FLOAT, "0.1", "Share of the tokens that are deleted",
                       "[0, 1]", TH_OPTION_MUTABLE),
            th::option("blank", TH_OPTION_FLOAT, "0.1",
                       "Share of the remaining tokens that are chosen for masking", "[0, 1]",
                       TH_OPTION_MUTABLE),
            th::option("spans", TH_OPTION_STRING, "'none'",
                       "Mask single tokens, or whole spans with one <mask> for each",
                       "none|poisson|fixed", TH_OPTION_MUTABLE),
            th::option("span_length", TH_OPTION_FLOAT, "3", "The mean length of those spans",
                       "[1, 1000]", TH_OPTION_MUTABLE),
            tasks::keep_option("0"),
            tasks::replace_option("0"),
            tasks::label_smoothing_option,
        },
}))
