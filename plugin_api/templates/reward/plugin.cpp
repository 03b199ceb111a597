// A reward scores what a model has written, and the task `grpo` learns from it. This one favours
// completions that are made of a given set of characters.
#include <trainhost/reward.hpp>

namespace {

class Reward {
 public:
  explicit Reward(const th::Host& host) : characters_(host.get<std::string>("characters")) {}

  // Higher is better. NAN would mean that the reward does not apply to this sample, which also has
  // the columns TH_COLUMN_PROMPT and TH_COLUMN_REFERENCE.
  double score(th::Record sample) const {
    const std::string_view text = sample.text(TH_COLUMN_COMPLETION);
    const auto is_wanted = [&](char each) { return characters_.find(each) != std::string::npos; };
    const auto wanted = static_cast<double>(std::ranges::count_if(text, is_wanted));
    return text.empty() ? 0 : wanted / static_cast<double>(text.size());
  }

 private:
  std::string characters_;
};

}  // namespace

TH_EXPORT(th::reward<Reward>({
    .name = "@NAME@",
    .summary = "The share of a completion's characters that are in a set",
    .options = {th::option("characters", TH_OPTION_STRING, "'abcdefghijklmnopqrstuvwxyz '",
                           "The characters to reward")},
}))
