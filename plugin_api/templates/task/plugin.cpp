// A task says what to learn. This one predicts each token from those before it, some of which are
// hidden. <trainhost/task.hpp> lists the other methods that a task may have.
#include <trainhost/task.hpp>

namespace {

class Task {
 public:
  explicit Task(const th::Host& host) : rate_(host.get<double>("rate")) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    model_ = setup.predictor();
    mask_ = setup.add_token(TH_TOKEN_MASK);
    info.columns = TH_COLUMN_TEXT;
    info.needs = TH_MODEL_CAUSAL;
    info.flags = TH_TASK_PURE;
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      const th::TokenSpan text = request[i].integers(TH_COLUMN_TEXT);
      if (std::ssize(text) >= model_.model().context) {
        output.tally(i, "dropped: longer than the context");
        continue;
      }
      th::Tokens tokens = model_.prompt(text);  // It starts as the bundled tasks start a text.
      tokens.push_back(model_.end_token());
      th::Sequence sequence = th::next_token_sequence(tokens);
      // Draws that come from the record's own key are the same after a resume, and on any rank.
      th::Random random = request.random(i);
      for (int32_t& token : sequence.tokens) {
        if (request.training() && random.chance(rate_)) token = mask_;
      }
      output.example(i, {{sequence}});
    }
  }

  // What `trainhost generate` continues.
  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      output.example(i, {{{.tokens = model_.prompt(request[i].integers(TH_COLUMN_TEXT))}}});
    }
  }

 private:
  double rate_;
  th::Predictor model_;
  int32_t mask_ = 0;
};

}  // namespace

TH_EXPORT(th::task<Task>({
    .name = "@NAME@",
    .summary = "Language modelling with some of the input hidden",
    .options =
        {
            th::option("rate", TH_OPTION_FLOAT, "0.1", "The share of tokens to hide", "[0, 1]"),
        },
}))
