// A task: direct preference optimisation (Rafailov et al., 2023). The model learns to favour the
// chosen answer over the rejected one, by more than a frozen reference does. It links nothing.
// This is the least that it takes; the bundled task `dpo` also reads chats, and finds its
// reference.
//
//   c++ -std=c++20 -shared -fPIC -I plugin_api/include dpo.cpp -o dpo.so
//
//   [data.preferences]
//   plugin = "jsonl"
//   train = "preferences.jsonl"
//   columns = ["prompt", "chosen", "rejected"]
//
//   [model]
//   init = "runs/tuned"
//
//   [frozen.reference]
//   init = "runs/tuned"
//
//   [task.dpo]
//   plugin = "dpo.so"
#include <trainhost/task.hpp>

namespace {

// An example's sequences are the prompt with the chosen answer, and then with the rejected one.
// This gives, for each example, the first one's log-probability less the second's.
th::Tensor preferences(const th::Forward& forward) {
  const th_pack& pack = *forward.batch().causal;
  const auto* labels = static_cast<const int32_t*>(th_packed_column_named(&pack, TH_LABELS)->data);
  std::vector<int64_t> sequence_of_label;
  for (int64_t sequence = 0; std::cmp_less(sequence, pack.sequence_count); ++sequence) {
    for (int32_t at = pack.offsets[sequence]; at < pack.offsets[sequence + 1]; ++at) {
      if (labels[at] != TH_NO_LABEL) sequence_of_label.push_back(sequence);
    }
  }
  const th::Tensor sums =
      th::Tensor::zeros({static_cast<int64_t>(pack.sequence_count)})
          .call("index_add", 0, th::Tensor::of(sequence_of_label), forward.log_probs())
          .call("view", th::Shape{-1, 2});
  return sums.call("select.int", 1, 0).call("sub.Tensor", sums.call("select.int", 1, 1));
}

float preference(const th::Predictor& model, const th::Example& pair) {
  float found = 0;
  model.infer({&pair, 1}, [&](const th::Forward& forward) {
    found = preferences(forward).to_vector<float>()[0];
  });
  return found;
}

class Dpo {
 public:
  explicit Dpo(const th::Host& host)
      : beta_(host.get<th::Knots>("beta")), reference_name_(host.get<std::string>("reference")) {}

  // It is not pure, since `prepare` runs the reference.
  void declare(const th::TaskSetup& setup, th_task_info& info) {
    model_ = setup.predictor();
    reference_ = setup.frozen(reference_name_);
    th::Tokens all(model_.tokenizer_size());
    std::iota(all.begin(), all.end(), 0);
    if (reference_.tokenizer_size() != model_.tokenizer_size() ||
        reference_.end_token() != model_.end_token() ||
        reference_.decode(all) != model_.decode(all)) {
      throw th::OptionError("reference", "must have the same tokenizer as the model");
    }
    setup.add_measure("accuracy", /*higher_is_better=*/true);
    setup.add_measure("margin", /*higher_is_better=*/true);
    info.columns = "prompt chosen rejected";
    info.needs = TH_MODEL_CAUSAL;
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    const int32_t context = std::min(model_.model().context, reference_.model().context);
    for (size_t i = 0; i < request.size(); ++i) {
      th::Example pair{{answered(request[i], "chosen"), answered(request[i], "rejected")}};
      pair.count = 1;  // The loss is a mean over pairs, not tokens.
      th::Sequence& chosen = pair.sequences[0];
      if (std::max(std::ssize(chosen.tokens), std::ssize(pair.sequences[1].tokens)) > context) {
        output.tally(i, "dropped: longer than the context");
        continue;
      }
      const float before = preference(reference_, pair);
      // A column is how `prepare` tells `loss` something.
      chosen.more_floats = {{"reference", std::vector(chosen.tokens.size(), before)}};
      output.example(i, pair);
    }
  }

  th::Tensor loss(const th::Forward& forward) const {
    const th_pack& pack = *forward.batch().causal;
    const auto* column =
        static_cast<const float*>(th_packed_column_named(&pack, "reference")->data);
    std::vector<float> before;
    for (size_t i = 0; i < pack.sequence_count; i += 2) before.push_back(column[pack.offsets[i]]);
    const th::Tensor margins = preferences(forward)
                                   .call("sub.Tensor", th::Tensor::of(before))
                                   .call("mul.Scalar", beta_.at(forward.step()));
    const auto pairs = static_cast<double>(before.size());
    forward.measure("margin", margins.call("sum"), pairs);
    forward.measure("accuracy", margins.call("gt.Scalar", 0).call("sum"), pairs);
    return margins.call("log_sigmoid").call("sum").call("neg");
  }

  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      output.example(i, {{{.tokens = laid_out(request[i].integers(TH_COLUMN_TEXT))}}});
    }
  }

 private:
  th::Tokens laid_out(th::TokenSpan prompt) const {
    if (model_.layout_version() > 0) return model_.prompt(prompt);
    th::Tokens tokens{model_.end_token()};  // A stored run keeps the layout that it began with.
    std::ranges::copy(prompt, std::back_inserter(tokens));
    return tokens;
  }

  // The prompt, the answer and the end token, with labels for the last two alone.
  th::Sequence answered(th::Record record, const char* answer) const {
    th::Tokens tokens = laid_out(record.integers("prompt"));
    const size_t given = tokens.size();
    std::ranges::copy(record.integers(answer), std::back_inserter(tokens));
    tokens.push_back(model_.end_token());
    th::Sequence sequence = th::next_token_sequence(tokens);
    std::fill_n(sequence.labels.begin(), given - 1, TH_NO_LABEL);
    return sequence;
  }

  th::Knots beta_;
  std::string reference_name_;
  th::Predictor model_;
  th::Predictor reference_;
};

}  // namespace

TH_EXPORT(th::task<Dpo>({
    .name = "dpo",
    .summary = "Direct preference optimisation, against a frozen reference",
    .options =
        {
            th::option("beta", TH_OPTION_KNOTS, "0.1",
                       "The higher, the closer the model stays to the reference", "(0, inf)"),
            th::option("reference", TH_OPTION_STRING, "'reference'", "A [frozen] table's name"),
        },
}))
