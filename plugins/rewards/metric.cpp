// Rewards a completion by a metric's score against the reference, such as sentence BLEU.
#include "rewards/references.hpp"

namespace {

class MetricReward {
 public:
  explicit MetricReward(const th::Host& host)
      : name_(host.get<std::string>("metric")), scale_(host.get<double>("scale")) {}

  void declare(const th::RewardSetup& setup, th_reward_info& info) {
    metric_ = setup.metric(name_);
    info.needs = TH_COLUMN_REFERENCE;
  }

  double score(th::Record sample) const {
    return rewards::best_over_references(sample, [&](std::string_view reference) {
      std::vector<th_column> columns(sample.columns().begin(), sample.columns().end());
      for (th_column& column : columns) {
        if (std::string_view(column.name) == TH_COLUMN_REFERENCE)
          column = th::column(column.name, reference);
      }
      const th::Record result({columns.data(), columns.size()});
      return scale_ * metric_.score({&result, 1}).front();
    });
  }

 private:
  std::string name_;
  double scale_;
  th::Scorer metric_;
};

}  // namespace

TH_EXPORT(th::reward<MetricReward>({
    .name = "metric",
    .summary = "A metric's score of the completion against the reference, such as chrF or BLEU",
    .options =
        {
            th::option("metric", TH_OPTION_STRING, "'chrf'",
                       "The name of a [metric] table, or of a metric plugin"),
            th::option("scale", TH_OPTION_FLOAT, "0.01",
                       "Multiplies the score; the default puts BLEU and chrF between 0 and 1",
                       "(0, inf)"),
        },
}))
