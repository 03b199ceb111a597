// The errors and correlations of predicted numbers, as scikit-learn and SciPy have them.
#include <charconv>
#include <cmath>
#include <trainhost/metric.hpp>

#include "common/unicode.hpp"

namespace {

using Values = std::vector<double>;

double number_in(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size()) return value;
  throw th::InputError("'" + unicode::excerpt(text) + "' is not a number");
}

Values centred(Values values) {
  const double mean =
      std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  for (double& value : values) value -= mean;
  return values;
}

double dot(const Values& one, const Values& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

double correlation(const Values& one, const Values& other) {
  const Values x = centred(one);
  const Values y = centred(other);
  return dot(x, y) / std::sqrt(dot(x, x) * dot(y, y));
}

// Equal values share the mean of their ranks.
Values ranks(Values values) {
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return values;
  Values sorted = values;
  std::ranges::sort(sorted);
  for (double& value : values) {
    const auto [first, last] = std::ranges::equal_range(sorted, value);
    value = static_cast<double>((first - sorted.begin()) + (last - sorted.begin())) / 2;
  }
  return values;
}

class Regression {
 public:
  static void declare(const th::MetricSetup& setup) {
    for (const char* error : {"rmse", "mae"}) setup.add_score(error, false);
    for (const char* fit : {"r2", "pearson", "spearman"}) setup.add_score(fit, true);
  }

  Values score(std::span<const th::Record> results) const {
    Values predicted;
    Values wanted;
    double squared = 0;
    double absolute = 0;
    for (const th::Record& result : results) {
      if (!result.has("reference")) continue;
      const double error = predicted.emplace_back(number_in(result.text("hypothesis"))) -
                           wanted.emplace_back(number_in(result.text("reference")));
      squared += error * error;
      absolute += std::abs(error);
    }
    const auto count = static_cast<double>(wanted.size());
    const Values deviations = centred(wanted);
    return {std::sqrt(squared / count), absolute / count, 1 - squared / dot(deviations, deviations),
            correlation(predicted, wanted), correlation(ranks(predicted), ranks(wanted))};
  }
};

}  // namespace

TH_EXPORT(th::metric<Regression>({
    .name = "regression",
    .summary = "Root mean squared error, mean absolute error, R2, and Pearson's and Spearman's r",
}))
