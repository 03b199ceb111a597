// A metric scores a task's answers over a whole split. This one is the word error rate: the words
// to insert, delete or replace, for each 100 words of the references.
#include <cmath>
#include <iterator>
#include <sstream>
#include <trainhost/metric.hpp>

namespace {

using Words = std::vector<std::string>;

Words words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

size_t edit_distance(const Words& one, const Words& other) {
  std::vector<size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const std::string& word : one) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (word == other[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

class Metric {
 public:
  void declare(const th::MetricSetup& setup) const {
    setup.add_score("@NAME@", /*higher_is_better=*/false);
  }

  // One value for each score.
  std::vector<double> score(std::span<const th::Record> results) const {
    size_t edits = 0;
    size_t words = 0;
    for (const th::Record& result : results) {
      const Words reference = words_of(result.text("reference"));
      edits += edit_distance(words_of(result.text("hypothesis")), reference);
      words += reference.size();
    }
    return {words == 0 ? NAN : 100 * static_cast<double>(edits) / static_cast<double>(words)};
  }
};

}  // namespace

TH_EXPORT(th::metric<Metric>({.name = "@NAME@", .summary = "The word error rate"}))
