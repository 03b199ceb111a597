// Supervised fine-tuning: predict the assistant's turns of conversations.
#include <fmt/format.h>

#include "tasks/library/sequence.hpp"

namespace {

// One longer conversation could take more memory than a whole step otherwise does.
constexpr int32_t kDefaultLength = 4096;

class Sft {
 public:
  static constexpr const char* kDataDefaults = "chat = true";

  explicit Sft(const th::Host& host) : host_(host) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    const int32_t length = host_.find<int32_t>("length").value_or(std::min(
        setup.predictor().model().context, std::max(setup.default_length(), kDefaultLength)));
    length_ = tasks::sequence_length(length, setup, false);
    cut_ = fmt::format("cut at a turn: longer than {} tokens", length_);
    dropped_ = fmt::format("dropped: no answer ends within {} tokens", length_);
    info.flags = TH_TASK_PURE;
    info.columns = "messages";
    info.needs = TH_MODEL_CAUSAL;
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      if (!request[i].has("messages.loss_mask")) {
        throw th::InputError("it needs conversations: rows of the dataset jsonl, with chat = true");
      }
      const std::string_view loss_mask = request[i].text("messages.loss_mask");
      const size_t size = end_of_last_answer(loss_mask, length_ + 1);
      if (size < end_of_last_answer(loss_mask, loss_mask.size())) {
        output.tally(i, size == 0 ? dropped_.c_str() : cut_.c_str());
      }
      if (size < 2) continue;
      th::Sequence sequence = th::next_token_sequence(request[i].integers("messages").first(size));
      for (size_t at = 0; at < sequence.labels.size(); ++at) {
        if (loss_mask[at + 1] == 0) sequence.labels[at] = TH_NO_LABEL;
      }
      output.example(i, {{std::move(sequence)}});
    }
  }

 private:
  // The most tokens, up to `limit`, that end with a whole answer. 0 if no answer ends so soon.
  static size_t end_of_last_answer(std::string_view loss_mask, size_t limit) {
    for (size_t size = std::min(limit, loss_mask.size()); size > 0; --size) {
      if (loss_mask[size - 1] != 0 && (size == loss_mask.size() || loss_mask[size] == 0))
        return size;
    }
    return 0;
  }

  th::Host host_;
  size_t length_ = 0;
  std::string cut_;
  std::string dropped_;
};

}  // namespace

TH_EXPORT(th::task<Sft>({
    .name = "sft",
    .summary = "Supervised fine-tuning: predicts the assistant's turns of conversations",
    .options = {th::option(
        "length", TH_OPTION_INT, nullptr,
        "A longer conversation is cut at a turn; by default the model's context, or "
        "at most 4096 after model.init",
        "[1, 16777216]")},
}))
