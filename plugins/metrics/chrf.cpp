// Corpus chrF and chrF++ (Popović, 2015 and 2017), equal to sacreBLEU's with one reference.
#include <array>
#include <cctype>
#include <trainhost/metric.hpp>

#include "common/unicode.hpp"
#include "metrics/ngrams.hpp"

namespace {

using metrics::Overlap;
using metrics::Text;
using metrics::Words;

bool is_punctuation(char32_t code) {
  return code < 0x80 && std::ispunct(static_cast<int>(code)) != 0;
}

// Splits at most one punctuation mark off each word: its last character, or else its first.
Words split_words_and_marks(const Text& text) {
  Words parts;
  for (const Text& word : metrics::split_words(text)) {
    size_t cut = is_punctuation(word.front()) ? 1 : 0;
    if (is_punctuation(word.back())) cut = word.size() - 1;
    if (cut > 0) parts.push_back(word.substr(0, cut));
    parts.push_back(word.substr(cut));
  }
  return parts;
}

void count_ngrams(const Words& hypothesis, const Words& reference, std::span<Overlap> orders) {
  // An order that the reference is too short for does not count against the hypothesis.
  for (size_t order = 1; order <= std::min(orders.size(), reference.size()); ++order) {
    orders[order - 1] += metrics::ngram_overlap(hypothesis, reference, order);
  }
}

double f_score(std::span<const Overlap> orders, double beta) {
  double precision = 0;
  double recall = 0;
  double counted = 0;
  for (const Overlap& order : orders) {
    precision += order.precision();
    recall += order.recall();
    if (order.hypothesis > 0) ++counted;
  }
  if (precision == 0) return 0;
  const double weight = beta * beta;
  return (1 + weight) * precision * recall / (weight * precision + recall) / counted;
}

class Chrf {
 public:
  static void declare(const th::MetricSetup& setup) { setup.add_score("chrf", true); }

  explicit Chrf(const th::Host& host)
      : char_order_(host.get<size_t>("char_order")),
        word_order_(host.get<size_t>("word_order")),
        beta_(host.get<double>("beta")),
        lowercase_(host.get<bool>("lowercase")) {}

  std::array<double, 1> score(std::span<const th::Record> results) const {
    std::vector<Overlap> orders(char_order_ + word_order_);
    for (const th::Record& result : results) {
      const Text hypothesis = read(result, "hypothesis");
      const Text reference = read(result, "reference");
      count_ngrams(metrics::split_characters(hypothesis), metrics::split_characters(reference),
                   std::span(orders).first(char_order_));
      count_ngrams(split_words_and_marks(hypothesis), split_words_and_marks(reference),
                   std::span(orders).last(word_order_));
    }
    return {100 * f_score(orders, beta_)};
  }

 private:
  Text read(const th::Record& result, const char* column) const {
    const Text text = unicode::code_points(result.text(column));
    return lowercase_ ? metrics::lowercased(text) : text;
  }

  size_t char_order_;
  size_t word_order_;
  double beta_;
  bool lowercase_;
};

}  // namespace

TH_EXPORT(th::metric<Chrf>({
    .name = "chrf",
    .summary = "Corpus chrF from 0 to 100, as sacreBLEU computes it",
    .options =
        {
            th::option("char_order", TH_OPTION_INT, "6", "The longest character n-grams",
                       "[1, 100]"),
            th::option("word_order", TH_OPTION_INT, "0", "The longest word n-grams; 2 gives chrF++",
                       "[0, 100]"),
            th::option("beta", TH_OPTION_FLOAT, "2.0", "How much more recall weighs than precision",
                       "(0, inf)"),
            th::option("lowercase", TH_OPTION_BOOL, "false", "Ignore case"),
        },
}))
