// Corpus BLEU (Papineni et al., 2002), equal to sacreBLEU's with one reference.
#include <array>
#include <cmath>
#include <trainhost/metric.hpp>

#include "metrics/ngrams.hpp"
#include "tokenizers/unicode.hpp"

namespace {

using metrics::Text;
using metrics::Words;
using TextView = std::u32string_view;

constexpr size_t kMaxOrder = 4;

Text replaced(TextView text, TextView from, TextView to) {
  Text result;
  for (size_t at = text.find(from); at != TextView::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }
bool is_stop(char32_t code) { return code == '.' || code == ','; }

// In each pair of neighbours that `matches`, puts spaces around the first (0) or the second (1).
// Pairs do not overlap, as a regular expression's matches do not, and scores depend on that.
template <class Matches>
Text set_apart(const Text& text, size_t which, Matches matches) {
  Text result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i + 1 < text.size() && matches(text[i], text[i + 1])) {
      result +=
          which == 0 ? Text{' ', text[i], ' ', text[i + 1]} : Text{text[i], ' ', text[i + 1], ' '};
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

// The rules of NIST's mteval-v13a, which WMT uses.
Words split_13a(Text text) {
  while (!text.empty() && unicode::is_space(text.back())) text.pop_back();
  for (const auto& [from, to] : {std::pair<TextView, TextView>{U"<skipped>", U""},
                                 {U"-\n", U""},
                                 {U"&quot;", U"\""},
                                 {U"&amp;", U"&"},
                                 {U"&lt;", U"<"},
                                 {U"&gt;", U">"}}) {
    text = replaced(text, from, to);
  }
  constexpr TextView kSymbols = U"!\"#$%&()*+/:;<=>?@[\\]^_`{|}~";
  Text spaced = U" ";
  for (const char32_t code : text) {
    spaced += kSymbols.find(code) == TextView::npos ? Text{code} : Text{' ', code, ' '};
  }
  spaced += ' ';
  spaced = set_apart(spaced, 1, [](char32_t a, char32_t b) { return !is_digit(a) && is_stop(b); });
  spaced = set_apart(spaced, 0, [](char32_t a, char32_t b) { return is_stop(a) && !is_digit(b); });
  spaced = set_apart(spaced, 1, [](char32_t a, char32_t b) { return is_digit(a) && b == '-'; });
  return metrics::split_words(spaced);
}

double bleu(const std::array<metrics::Overlap, kMaxOrder>& orders) {
  const metrics::Overlap& words = orders.front();
  if (words.shared == 0 || orders.back().hypothesis == 0) return 0;
  double log_precision = 0;
  // NIST's smoothing: the orders that have no match get half of one, then a quarter, and so on.
  double stand_in = 1;
  for (const metrics::Overlap& order : orders) {
    if (order.shared == 0) stand_in /= 2;
    log_precision += std::log((order.shared > 0 ? order.shared : stand_in) / order.hypothesis);
  }
  const double log_brevity = std::min(0.0, 1 - words.reference / words.hypothesis);
  return 100 * std::exp(log_brevity + log_precision / kMaxOrder);
}

class Bleu {
 public:
  static void declare(const th::MetricSetup& setup) { setup.add_score("bleu", true); }

  explicit Bleu(const th::Host& host)
      : tokenizer_(host.get<std::string>("tokenizer")), lowercase_(host.get<bool>("lowercase")) {}

  std::array<double, 1> score(std::span<const th::Record> results) const {
    std::array<metrics::Overlap, kMaxOrder> orders;
    for (const th::Record& result : results) {
      const Words hypothesis = split(result.text("hypothesis"));
      const Words reference = split(result.text("reference"));
      for (size_t order = 1; order <= kMaxOrder; ++order) {
        orders[order - 1] += metrics::ngram_overlap(hypothesis, reference, order);
      }
    }
    return {bleu(orders)};
  }

 private:
  Words split(std::string_view utf8) const {
    Text text = unicode::code_points(utf8);
    if (lowercase_) text = metrics::lowercased(text);
    if (tokenizer_ == "13a") return split_13a(std::move(text));
    return tokenizer_ == "char" ? metrics::split_characters(text) : metrics::split_words(text);
  }

  std::string tokenizer_;
  bool lowercase_;
};

}  // namespace

TH_EXPORT(th::metric<Bleu>({
    .name = "bleu",
    .summary = "Corpus BLEU from 0 to 100, as sacreBLEU computes it",
    .options =
        {
            th::option("tokenizer", TH_OPTION_STRING, "'13a'",
                       "13a splits off punctuation, none splits at white space, char everywhere",
                       "13a|none|char"),
            th::option("lowercase", TH_OPTION_BOOL, "false", "Ignore case"),
        },
}))
