// Direct preference optimisation (Rafailov et al., 2023): favour the chosen answer over the
// rejected one, by more than a reference model does.
#include "tasks/library/conversations.hpp"
#include "tasks/library/logits.hpp"
#include "tasks/library/reference.hpp"

namespace {

constexpr const char* kReferenceColumn = "reference_log_probs";
// A difference of log-probabilities below this is rounding, as between a model and its own copy.
constexpr double kTie = 1e-3;

// Sums values at the labels, as [pairs, 2]: the chosen answer's, then the rejected one's.
th::Tensor sum_by_answer(const th::Forward& forward, const th::Tensor& values) {
  const th_pack& pack = *forward.batch().causal;
  const auto* labels = static_cast<const int32_t*>(th_packed_column_named(&pack, TH_LABELS)->data);
  const auto sequences = static_cast<int64_t>(pack.sequence_count);
  std::vector<int64_t> owners;
  for (int64_t sequence = 0; sequence < sequences; ++sequence) {
    for (int32_t at = pack.offsets[sequence]; at < pack.offsets[sequence + 1]; ++at) {
      if (labels[at] != TH_NO_LABEL) owners.push_back(sequence);
    }
  }
  return th::Tensor::zeros({sequences})
      .call("index_add", 0, th::Tensor::of(owners), values)
      .call("view", th::Shape{-1, 2});
}

th::Tensor chosen(const th::Tensor& pairs) { return pairs.call("select.int", 1, 0); }
th::Tensor rejected(const th::Tensor& pairs) { return pairs.call("select.int", 1, 1); }
th::Tensor lead(const th::Tensor& pairs) {
  return chosen(pairs).call("sub.Tensor", rejected(pairs));
}

// How many of the leads are above zero. A tie counts as a half.
th::Tensor wins(const th::Tensor& leads) {
  const th::Tensor signs = leads.call("detach").call("div.Scalar", kTie).call("trunc").call("sign");
  return signs.call("add.Scalar", 1).call("sum").call("div.Scalar", 2);
}

class Dpo {
 public:
  static constexpr const char* kDataDefaults = "chat = true\nkind = 'preferences'";

  explicit Dpo(const th::Host& host) : host_(host), beta_(host.get<th::Knots>("beta")) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    model_ = setup.predictor();
    tasks::require_decoder_alone(setup, info);
    info.flags = TH_TASK_NO_DROPOUT;
    info.columns = "prompt chosen rejected";
    info.rate_factor = tasks::kPreferenceRateFactor;
    for (const char* name : {"accuracy", "margin", "chosen_reward", "chosen_is_likelier"}) {
      setup.add_measure(name, true);
    }
    setup.add_measure("rejected_reward", false);
    if (setup.is_inference_only()) return;
    const std::string name = host_.find<std::string>("reference").value_or("");
    reference_ = {setup, setup.reference(name), "reference"};
    length_ = std::min(tasks::conversation_length(host_, setup), reference_.context());
    too_long_ = "dropped: longer than " + std::to_string(length_) + " tokens";
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    std::vector<th::Example> pairs;
    std::vector<size_t> records;
    for (size_t i = 0; i < request.size(); ++i) {
      // The loss is a mean over pairs, not over tokens.
      th::Example pair{{answer(request, i, "chosen"), answer(request, i, "rejected")}, 1};
      if (std::max(pair.sequences[0].tokens.size(), pair.sequences[1].tokens.size()) > length_) {
        output.tally(i, too_long_.c_str());
        continue;
      }
      pairs.push_back(std::move(pair));
      records.push_back(i);
    }
    reference_.add_log_probs(pairs, kReferenceColumn);
    for (size_t i = 0; i < pairs.size(); ++i) output.example(records[i], pairs[i]);
  }

  th::Tensor loss(const th::Forward& forward) const {
    const th::Tensor log_probs = forward.log_probs();
    const th::Tensor log_ratios = sum_by_answer(
        forward, log_probs.call("sub.Tensor", tasks::labelled_column(forward, kReferenceColumn)));
    const th::Tensor rewards = log_ratios.call("mul.Scalar", beta_.at(forward.step()));

    const auto pairs = static_cast<double>(forward.batch().example_count);
    forward.measure("accuracy", wins(lead(log_ratios)), pairs);
    forward.measure("margin", lead(rewards).call("sum"), pairs);
    forward.measure("chosen_reward", chosen(rewards).call("sum"), pairs);
    forward.measure("rejected_reward", rejected(rewards).call("sum"), pairs);
    forward.measure("chosen_is_likelier", wins(lead(sum_by_answer(forward, log_probs))), pairs);
    return lead(rewards).call("log_sigmoid").call("sum").call("neg");
  }

 private:
  // The prompt and one of its answers, with labels for the answer alone.
  th::Sequence answer(const th::Request& request, size_t index, const std::string& column) const {
    const th::Record record = request[index];
    const std::string mask_column = column + ".loss_mask";
    if (!record.has(mask_column.c_str())) {
      th::Tokens tokens = model_.prompt(record.integers("prompt"));
      const size_t given = tokens.size();
      std::ranges::copy(record.integers(column.c_str()), std::back_inserter(tokens));
      return tasks::completion_sequence(model_, request.from(), std::move(tokens), given);
    }
    // As in TRL, what the template writes after the answer's end token belongs to the answer.
    std::string mask(record.text(mask_column.c_str()));
    std::ranges::fill(std::span(mask).subspan(mask.rfind('\1') + 1), '\1');
    return tasks::masked_sequence(model_, request.from(), record.integers(column.c_str()), mask);
  }

  th::Host host_;
  th::Knots beta_;
  th::Predictor model_;
  tasks::Reference reference_;
  size_t length_ = 0;
  std::string too_long_;
};

}  // namespace

TH_EXPORT(th::task<Dpo>({
    .name = "dpo",
    .summary = "Direct preference optimisation: favours chosen answers over rejected ones",
    .options =
        {
            th::option("beta", TH_OPTION_KNOTS, "0.1",
                       "The higher, the closer the model stays to the reference", "(0, inf)",
                       TH_OPTION_MUTABLE),
            tasks::reference_option,
            tasks::conversation_length_option,
        },
}))
