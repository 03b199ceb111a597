// Corpus BLEU (Papineni et al., 2002), equal to sacreBLEU's with one reference.
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <trainhost/metric.hpp>

#include "common/unicode.hpp"
#include "metrics/ngrams.hpp"

namespace {

using metrics::Text;
using metrics::Words;
using TextView = std::u32string_view;

constexpr size_t kMaxOrder = 4;

bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }
bool is_period_or_comma(char32_t code) { return code == '.' || code == ','; }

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

template <class Matches>
Text spaced_out(TextView text, Matches matches) {
  Text spaced;
  for (const char32_t code : text) spaced += matches(code) ? Text{' ', code, ' '} : Text{code};
  return spaced;
}

Words split_punctuation(TextView text) {
  static constexpr TextView kSymbols = U"!\"#$%&()*+/:;<=>?@[\\]^_`{|}~";
  Text spaced = spaced_out(text, [](char32_t code) { return kSymbols.find(code) != Text::npos; });
  spaced = set_apart(spaced, 1,
                     [](char32_t a, char32_t b) { return !is_digit(a) && is_period_or_comma(b); });
  spaced = set_apart(spaced, 0,
                     [](char32_t a, char32_t b) { return is_period_or_comma(a) && !is_digit(b); });
  spaced = set_apart(spaced, 1, [](char32_t a, char32_t b) { return is_digit(a) && b == '-'; });
  return metrics::split_words(spaced);
}

// The rules of NIST's mteval-v13a, which WMT uses.
Words split_13a(Text text) {
  for (const auto& [from, to] : {std::pair<TextView, TextView>{U"<skipped>", U""},
                                 {U"-\n", U""},
                                 {U"&quot;", U"\""},
                                 {U"&amp;", U"&"},
                                 {U"&lt;", U"<"},
                                 {U"&gt;", U">"}}) {
    boost::replace_all(text, from, to);
  }
  return split_punctuation(U" " + text + U" ");
}

// The ranges that sacreBLEU's list takes in effect. Its escapes for the planes above U+FFFF are one
// digit too long, so it leaves those out, and takes in the symbols from U+2001 instead.
bool is_chinese(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 13> kRanges{{{0x2001, 0x2A6D},
                                                                   {0x2E80, 0x2FDF},
                                                                   {0x2FF0, 0x303F},
                                                                   {0x3100, 0x312F},
                                                                   {0x31A0, 0x31EF},
                                                                   {0x3200, 0x4DB5},
                                                                   {0x4E00, 0x9FBB},
                                                                   {0xF900, 0xFA2D},
                                                                   {0xFA30, 0xFA6A},
                                                                   {0xFA70, 0xFAD9},
                                                                   {0xFE10, 0xFE1F},
                                                                   {0xFE30, 0xFE4F},
                                                                   {0xFF00, 0xFFEF}}};
  return std::ranges::any_of(
      kRanges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

Words split_zh(TextView text) {
  while (!text.empty() && unicode::is_space(text.front())) text.remove_prefix(1);
  return split_punctuation(spaced_out(text, is_chinese));
}

// The tokenizer that sacreBLEU picks for a language. A region or a script, as in "zh-CN" or
// "zho_Hans", is ignored.
std::string tokenizer_for(std::string_view language) {
  const Text code =
      metrics::lowercased(unicode::code_points(language.substr(0, language.find_first_of("-_"))));
  if (code == U"zh" || code == U"zho" || code == U"cmn") return "zh";
  const bool is_japanese = code == U"ja" || code == U"jpn";
  if (!is_japanese && code != U"ko" && code != U"kor") return "13a";
  throw th::OptionError("tokenizer", "must be set for '" + std::string(language) +
                                         "', since sacreBLEU's " + (is_japanese ? "ja" : "ko") +
                                         "-mecab is not implemented. Set it to \"char\", or to "
                                         "\"none\" for segmented text, or score with chrf.");
}

double bleu(std::span<const metrics::Overlap> orders) {
  const metrics::Overlap& words = orders.front();
  if (words.shared == 0 || orders.back().hypothesis == 0) return 0;
  double log_precision = 0;
  // NIST's smoothing: the orders that have no match get half of one, then a quarter, and so on.
  double smoothed_count = 1;
  for (const metrics::Overlap& order : orders) {
    if (order.shared == 0) smoothed_count /= 2;
    log_precision +=
        std::log((order.shared > 0 ? order.shared : smoothed_count) / order.hypothesis);
  }
  const double log_brevity = std::min(0.0, 1 - words.reference / words.hypothesis);
  return 100 * std::exp(log_brevity + log_precision / static_cast<double>(orders.size()));
}

class Bleu {
 public:
  explicit Bleu(const th::Host& host)
      : tokenizer_(host.get<std::string>("tokenizer")), lowercase_(host.get<bool>("lowercase")) {}

  void declare(const th::MetricSetup& setup) {
    if (tokenizer_ == "auto") tokenizer_ = tokenizer_for(setup.language());
    scores_sentences_ = setup.scores_sentences();
    setup.add_score("bleu", true);
  }

  std::array<double, 1> score(std::span<const th::Record> results) const {
    std::array<metrics::Overlap, kMaxOrder> orders;
    for (const th::Record& result : results) {
      const Words hypothesis = split(result.text("hypothesis"));
      const Words reference = split(result.text("reference"));
      for (size_t order = 1; order <= kMaxOrder; ++order) {
        orders[order - 1] += metrics::ngram_overlap(hypothesis, reference, order);
      }
    }
    // As in sacreBLEU's sentence BLEU, a short sentence is scored by the orders that it has.
    size_t used = kMaxOrder;
    while (scores_sentences_ && used > 1 && orders[used - 1].hypothesis == 0) --used;
    return {bleu(std::span(orders).first(used))};
  }

 private:
  Words split(std::string_view utf8) const {
    Text text = unicode::code_points(utf8);
    if (lowercase_) text = metrics::lowercased(text);
    while (!text.empty() && unicode::is_space(text.back())) text.pop_back();
    if (tokenizer_ == "zh") return split_zh(text);
    if (tokenizer_ == "13a") return split_13a(std::move(text));
    return tokenizer_ == "char" ? metrics::split_characters(text) : metrics::split_words(text);
  }

  std::string tokenizer_;
  bool lowercase_;
  bool scores_sentences_ = false;
};

}  // namespace

TH_EXPORT(th::metric<Bleu>({
    .name = "bleu",
    .summary = "Corpus BLEU from 0 to 100, as sacreBLEU computes it",
    .options =
        {
            th::option("tokenizer", TH_OPTION_STRING, "'auto'",
                       "auto goes by the target language; 13a splits off punctuation, zh Chinese "
                       "characters too, none splits at white space, char everywhere",
                       "auto|13a|zh|none|char"),
            th::option("lowercase", TH_OPTION_BOOL, "false", "Ignore case"),
        },
}))
