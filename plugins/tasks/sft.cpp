// Supervised fine-tuning: predict the assistant's turns of conversations.
#include "tasks/library/conversations.hpp"

namespace {

class Sft {
 public:
  static constexpr const char* kDataDefaults = "chat = true";

  explicit Sft(const th::Host& host) : host_(host) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    model_ = setup.predictor();
    length_ = tasks::conversation_length(host_, setup);
    info.flags = TH_TASK_PURE;
    info.columns = "messages";
    tasks::require_decoder_alone(setup, info);
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      if (!request[i].has("messages.loss_mask")) {
        throw th::InputError("it needs conversations: rows of the dataset jsonl, with chat = true");
      }
      tasks::emit_conversation(model_, request, output, i, length_);
    }
  }

 private:
  th::Host host_;
  th::Predictor model_;
  size_t length_ = 0;
};

}  // namespace

TH_EXPORT(th::task<Sft>({
    .name = "sft",
    .summary = "Supervised fine-tuning: predicts the assistant's turns of conversations",
    .options = {tasks::conversation_length_option},
}))
