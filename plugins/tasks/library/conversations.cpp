#include "tasks/library/conversations.hpp"

#include <fmt/format.h>

namespace tasks {
namespace {

// One longer conversation could take more memory than a whole step otherwise does.
constexpr int32_t kDefaultConversationLength = 4096;

// The most tokens, up to `limit`, that end with a whole answer. 0 if no answer ends so soon.
size_t end_of_last_answer(std::string_view loss_mask, size_t limit) {
  for (size_t size = std::min(limit, loss_mask.size()); size > 0; --size) {
    if (loss_mask[size - 1] != 0 && (size == loss_mask.size() || loss_mask[size] == 0)) return size;
  }
  return 0;
}

}  // namespace

size_t conversation_length(const th::Host& host, const th::TaskSetup& setup) {
  const int32_t usual = std::min(setup.predictor().model().context,
                                 std::max(setup.default_length(), kDefaultConversationLength));
  return sequence_length(host.find<int32_t>("length").value_or(usual), setup, false);
}

th::Sequence masked_sequence(const th::Predictor& predictor, std::string_view language,
                             th::TokenSpan tokens, std::string_view loss_mask) {
  th::Sequence sequence = th::next_token_sequence(tokens);
  sequence.languages.assign(sequence.tokens.size(), predictor.find_language(language).value_or(0));
  for (size_t at = 0; at < sequence.labels.size(); ++at) {
    if (loss_mask[at + 1] == 0) sequence.labels[at] = TH_NO_LABEL;
  }
  return sequence;
}

void emit_conversation(const th::Predictor& predictor, const th::Request& request,
                       const th::TaskOutput& output, size_t record, size_t length) {
  const std::string_view loss_mask = request[record].text("messages.loss_mask");
  const size_t size = end_of_last_answer(loss_mask, length + 1);
  if (size < end_of_last_answer(loss_mask, loss_mask.size())) {
    const std::string what = size == 0
                                 ? fmt::format("dropped: no answer ends within {} tokens", length)
                                 : fmt::format("cut at a turn: longer than {} tokens", length);
    output.tally(record, what.c_str());
  }
  if (size < 2) return;
  const th::TokenSpan tokens = request[record].integers("messages").first(size);
  output.example(record, {{masked_sequence(predictor, request.from(), tokens, loss_mask)}});
}

void require_decoder_alone(const th::TaskSetup& setup, th_task_info& info) {
  if ((setup.predictor().model().abilities & TH_MODEL_ENCODER_DECODER) != 0) {
    throw th::InputError("it needs a decoder-only model, and this one has an encoder too");
  }
  info.needs = TH_MODEL_CAUSAL;
}

}  // namespace tasks
