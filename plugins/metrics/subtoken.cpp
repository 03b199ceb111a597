// How close recovered identifiers are to the real ones, as DOBF (Rozière et al., 2021) scores them.
#include <array>
#include <map>
#include <set>
#include <trainhost/metric.hpp>

#include "common/unicode.hpp"
#include "metrics/ngrams.hpp"

namespace {

using metrics::Text;

// Reads "VAR_0 name | FUNC_0 name". If a placeholder comes twice, its first name counts.
std::map<std::string_view, std::string_view> names_by_placeholder(std::string_view dictionary) {
  std::map<std::string_view, std::string_view> names;
  for (std::string_view entry : unicode::split(dictionary, '|')) {
    entry = unicode::trimmed(entry);
    if (entry.empty()) continue;
    const size_t space = std::min(entry.find_first_of(unicode::kAsciiSpace), entry.size());
    names.emplace(entry.substr(0, space), unicode::trimmed(entry.substr(space)));
  }
  return names;
}

// The different parts of a name, cut at underscores and before capitals, in lower case.
metrics::Words subtokens(std::string_view name) {
  Text spaced;
  for (const char32_t code : unicode::code_points(name)) {
    const Text lower = metrics::lowercased({code});
    if (lower != Text{code}) spaced += ' ';
    spaced += code == '_' ? U" " : lower;
  }
  const metrics::Words parts = metrics::split_words(spaced);
  const std::set<Text> different(parts.begin(), parts.end());
  return {different.begin(), different.end()};
}

class Subtoken {
 public:
  static constexpr std::array kScores{"subtoken_precision", "subtoken_recall", "subtoken_f1",
                                      "subtoken_exact_match"};
  using Scores = std::array<double, kScores.size()>;

  static void declare(const th::MetricSetup& setup) {
    for (const char* name : kScores) setup.add_score(name, true);
  }

  Scores score(std::span<const th::Record> results) const {
    Scores sums{};
    double identifiers = 0;
    for (const th::Record& result : results) {
      auto guesses = names_by_placeholder(result.text("hypothesis"));
      for (const auto& [placeholder, name] : names_by_placeholder(result.text("reference"))) {
        std::ranges::transform(sums, score_name(guesses[placeholder], name), sums.begin(),
                               std::plus());
        ++identifiers;
      }
    }
    for (double& sum : sums) sum /= std::max(identifiers, 1.0);
    return sums;
  }

 private:
  static Scores score_name(std::string_view guess, std::string_view name) {
    if (guess.empty()) return {};
    // This also gives full marks for "_", which has no subtokens.
    if (guess == name) return {1, 1, 1, 1};
    const metrics::Overlap parts = metrics::overlap(subtokens(guess), subtokens(name));
    return {parts.precision(), parts.recall(), parts.f1(), 0};
  }
};

}  // namespace

TH_EXPORT(th::metric<Subtoken>({
    .name = "subtoken",
    .summary =
        "Precision, recall and F1 of recovered identifiers' parts, and exact matches; 0 to 1",
}))
