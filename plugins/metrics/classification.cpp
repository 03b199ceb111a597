// Accuracy and F1 of labels, as scikit-learn has them. A text with several has tabs between them.
#include <cmath>
#include <map>
#include <set>
#include <trainhost/metric.hpp>

#include "common/unicode.hpp"
#include "metrics/overlap.hpp"

namespace {

std::set<std::string_view> labels_in(std::string_view text) {
  const std::vector<std::string_view> labels = unicode::words(text, "\t");
  return {labels.begin(), labels.end()};
}

class Classification {
 public:
  static constexpr std::array kScores{"acc", "f1", "micro_f1", "weighted_f1"};

  static void declare(const th::MetricSetup& setup) {
    for (const char* name : kScores) setup.add_score(name, true);
  }

  std::array<double, kScores.size()> score(std::span<const th::Record> results) const {
    std::map<std::string_view, metrics::Overlap> by_label;
    double scored = 0;
    double right = 0;
    for (const th::Record& result : results) {
      if (!result.has("reference")) continue;
      const auto hypothesis = labels_in(result.text("hypothesis"));
      const auto reference = labels_in(result.text("reference"));
      ++scored;
      if (hypothesis == reference) ++right;
      for (const std::string_view label : hypothesis) ++by_label[label].hypothesis;
      for (const std::string_view label : reference) {
        ++by_label[label].reference;
        if (hypothesis.contains(label)) ++by_label[label].shared;
      }
    }
    if (scored == 0) return {NAN, NAN, NAN, NAN};

    metrics::Overlap all;
    for (const auto& [label, counts] : by_label) all += counts;
    double macro = 0;
    double weighted = 0;
    for (const auto& [label, counts] : by_label) {
      macro += counts.f1() / static_cast<double>(by_label.size());
      if (counts.reference > 0) weighted += counts.f1() * counts.reference / all.reference;
    }
    return {right / scored, macro, all.f1(), weighted};
  }
};

}  // namespace

TH_EXPORT(th::metric<Classification>({
    .name = "classification",
    .summary = "Accuracy, and F1 as the macro, micro and weighted mean over labels; 0 to 1",
}))
