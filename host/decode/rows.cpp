#include "host/decode/rows.hpp"

#include "host/model/forward.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"

namespace trainhost {

Rows::Rows(const Model& model, std::span<const Example> prompts, int32_t capacity)
    : model_(model), decoder_(model.plugin().extension<th_decoder>(TH_DECODER)) {
  if (!decoder_) {
    rows_.assign(prompts.begin(), prompts.end());
    run_whole_model();
    return;
  }
  const th_batch& batch = prompts_.emplace(prompts, false, 0).abi();
  logits_ = model.expect(
      "open", model.plugin().tensor_from("open", decoder_->open, &batch, capacity, &cache_),
      {std::ssize(prompts), model.vocab_size()});
}

Rows::~Rows() {
  try {
    if (decoder_) model_.plugin().call("close", decoder_->close, cache_);
  } catch (const std::exception& error) {
    report_late_failure(error.what());
  }
}

void Rows::advance(const std::vector<int32_t>& parents, const th::Tokens& tokens) {
  check_interrupt();
  if (decoder_) {
    logits_ =
        model_.expect("advance",
                      model_.plugin().tensor_from("advance", decoder_->advance, cache_,
                                                  parents.data(), tokens.data(), tokens.size()),
                      {std::ssize(tokens), model_.vocab_size()});
    return;
  }
  std::vector<Example> extended;
  for (size_t row = 0; row < parents.size(); ++row) {
    append_token(extended.emplace_back(rows_[parents[row]]).sequences.back(), tokens[row]);
  }
  rows_ = std::move(extended);
  run_whole_model();
}

void Rows::run_whole_model() {
  const Batch batch(rows_, false, 0);
  const int32_t* ends = batch.abi().causal->offsets + 1;
  std::vector<int64_t> last_tokens(rows_.size());
  std::transform(ends, ends + rows_.size(), last_tokens.begin(),
                 [](int32_t end) { return end - 1; });
  logits_ = Forward(model_, batch).logits(th::Tensor::of(last_tokens));
}

}  // namespace trainhost
