// Rewards a completion whose final answer is the reference's.
#include <boost/algorithm/string/replace.hpp>

#include "common/regex.hpp"
#include "rewards/references.hpp"

namespace {

// The text after the last `opening`, if there is one.
std::optional<std::string_view> after_last(std::string_view text, std::string_view opening) {
  const size_t at = text.rfind(opening);
  if (at == std::string_view::npos) return std::nullopt;
  return text.substr(at + opening.size());
}

std::string_view up_to_closing_brace(std::string_view text) {
  int depth = 1;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '{') ++depth;
    if (text[at] == '}') --depth;
    if (depth == 0) return text.substr(0, at);
  }
  return {};
}

// What a text marks as its answer: in tags, in LaTeX's box, or as in GSM8K.
std::optional<std::string_view> marked_answer(std::string_view text) {
  if (const auto rest = after_last(text, "<answer>")) {
    const std::string_view inside = rest->substr(0, rest->find("</answer>"));
    const auto boxed = after_last(inside, "\\boxed{");
    return boxed ? up_to_closing_brace(*boxed) : inside;
  }
  if (const auto rest = after_last(text, "\\boxed{")) return up_to_closing_brace(*rest);
  // With text after it, that would be a heading in Markdown.
  const auto rest = after_last(unicode::trimmed(text), "####");
  return rest && rest->find('\n') == std::string_view::npos ? rest : std::nullopt;
}

// Spells minus signs and thousands as plain text does.
std::string normalized(std::string_view bytes) {
  std::string text = unicode::to_valid_utf8(bytes);
  for (const auto& [from, to] :
       {std::pair{"\u2212", "-"}, {"{,}", ","}, {"\\!", ""}, {"\\$", "$"}, {"\\%", "%"}}) {
    boost::replace_all(text, from, to);
  }
  return text;
}

// The marked answer, or else the whole text, without LaTeX's delimiters around it.
std::string_view bare_answer(std::string_view text) {
  text = unicode::trimmed(marked_answer(text).value_or(text));
  using Delimiters = std::pair<std::string_view, std::string_view>;
  for (const auto& [opening, closing] : {Delimiters{"$$", "$$"}, {"$", "$"}, {"\\(", "\\)"}}) {
    const size_t size = opening.size();
    if (text.size() > 2 * size && text.starts_with(opening) && text.ends_with(closing)) {
      return unicode::trimmed(text.substr(size, text.size() - 2 * size));
    }
  }
  return text;
}

// A minus after a digit, a letter or a bracket is a subtraction or a hyphen.
constexpr std::string_view kNumber =
    R"(((?<![\w)])-\$?)?([0-9]{1,3}(,[0-9]{3})+(?![0-9])|[0-9]+|(?<![\w.])(?=\.[0-9])))"
    R"((\.[0-9]+)?(/[1-9][0-9]*)?)";

double value_of(std::string number) {
  std::erase_if(number, [](char each) { return each == ',' || each == '$'; });
  char* rest = nullptr;
  const double numerator = std::strtod(number.c_str(), &rest);
  return *rest == '/' ? numerator / std::strtod(rest + 1, nullptr) : numerator;
}

class Answer {
 public:
  explicit Answer(const th::Host& host)
      : match_(host.get<std::string>("match")), tolerance_(host.find<double>("tolerance")) {}

  static void declare(const th::RewardSetup& /*setup*/, th_reward_info& info) {
    info.needs = TH_COLUMN_REFERENCE;
  }

  double score(th::Record sample) const {
    const std::string completion = normalized(sample.text(TH_COLUMN_COMPLETION));
    return rewards::best_over_references(sample, [&](std::string_view reference) {
      return compare(completion, normalized(reference));
    });
  }

 private:
  double compare(std::string_view completion, std::string_view reference) const {
    const std::string_view wanted = bare_answer(reference);
    if (wanted.empty()) return NAN;
    if (match_ == "exact" || (match_ == "auto" && !number_alone_.occurs_in(wanted))) {
      return bare_answer(completion) == wanted ? 1 : 0;
    }
    const std::optional<double> right = final_number(reference);
    if (!right) return NAN;
    const double tolerance = tolerance_.value_or(*right == std::round(*right) ? 0 : 1e-6);
    const std::optional<double> found = final_number(completion);
    return found && std::abs(*found - *right) <= tolerance * std::abs(*right) ? 1 : 0;
  }

  // The number that a marked answer is, or else the last in the text.
  std::optional<double> final_number(std::string_view text) const {
    const bool is_marked = marked_answer(text).has_value();
    text = bare_answer(text);
    if (is_marked && !quantity_.occurs_in(text)) return std::nullopt;
    std::optional<double> last;
    number_.for_each_part(text, [&](std::string_view part, bool is_match) {
      if (is_match) last = value_of(std::string(part));
    });
    return last;
  }

  std::string match_;
  std::optional<double> tolerance_;
  common::Regex number_{kNumber};
  common::Regex number_alone_{R"(\A\$?()" + std::string(kNumber) + R"()[%.]?\z)"};
  // A number with nothing around it that changes its value: "x = 2", "$2" or "2 apples", but not
  // "2x".
  common::Regex quantity_{R"(\A([\p{L} ]+[ =:] *)?\$?()" + std::string(kNumber) +
                          R"()%?( +[\p{L} ]+|[ \\,]*\\text\{[\p{L} ]*\})?\.?\z)"};
};

}  // namespace

TH_EXPORT(th::reward<Answer>({
    .name = "answer",
    .summary = "1 if the final answer is the reference's, as text or as a number; else 0",
    .options =
        {
            th::option("match", TH_OPTION_STRING, "'auto'",
                       "auto is numeric where the reference's answer is a number, and else exact",
                       "auto|exact|numeric"),
            th::option("tolerance", TH_OPTION_FLOAT, nullptr,
                       "By how much of the reference a number may differ; by default 1e-6, or 0 "
                       "from an integer",
                       "[0, 1]"),
        },
}))
