// Rewards a completion that has a given form.
#include "common/regex.hpp"

#include <trainhost/reward.hpp>

namespace {

common::Regex regex_of(const th::Host& host) {
  const auto pattern = host.get<std::string>("pattern");
  try {
    const common::Regex as_written(pattern);  // Its error quotes what the user wrote.
    // As in Python, ^ and $ do not match at each line unless the pattern asks for that.
    return common::Regex(host.get<bool>("whole") ? R"((?-m)\A(?:)" + pattern + R"()\z)"
                                                 : "(?-m)" + pattern);
  } catch (const th::InputError& error) {
    throw th::OptionError("pattern", std::string("cannot be used: ") + error.what());
  }
}

class RegexReward {
 public:
  explicit RegexReward(const th::Host& host) : regex_(regex_of(host)) {}

  double score(th::Record sample) const {
    const std::string text = unicode::to_valid_utf8(sample.text(TH_COLUMN_COMPLETION));
    try {
      return regex_.occurs_in(unicode::trimmed(text)) ? 1 : 0;
    } catch (const th::InputError&) {
      return 0;  // PCRE2 has backtracked up to its limit without finding a match.
    }
  }

 private:
  common::Regex regex_;
};

}  // namespace

TH_EXPORT(th::reward<RegexReward>({
    .name = "regex",
    .summary = "1 if a regular expression matches the completion; else 0",
    .options =
        {
            th::option("pattern", TH_OPTION_STRING, nullptr,
                       "In PCRE2's dialect, which is near Python's", nullptr, TH_OPTION_REQUIRED),
            th::option("whole", TH_OPTION_BOOL, "false",
                       "It must match all of the completion, less the white space around it"),
        },
}))
