#include "host/generate/decode_batch.hpp"

#include "host/model/model_output.hpp"
#include "host/support/messages.hpp"

namespace trainhost {

DecodeBatch::DecodeBatch(const BlockRunner& block_runner, std::span<const Example> prompts,
                         int32_t capacity)
    : block_runner_(block_runner),
      model_(block_runner.model()),
      decoder_(model_.plugin().extension<th_decoder>(TH_DECODER)) {
  if (!decoder_) {
    rows_.assign(prompts.begin(), prompts.end());
    run_whole_model();
    return;
  }
  void* cache = nullptr;
  model_.plugin().call("open", decoder_->open, &prompts_.emplace(prompts).abi(), capacity, &cache);
  cache_ = {cache, [this](void* opened) {
              try {
                model_.plugin().call("close", decoder_->close, opened);
              } catch (const std::exception& error) {
                report_late_failure(error.what());
              }
            }};
  run_decoder(std::ssize(prompts));
}

void DecodeBatch::advance(const std::vector<int32_t>& parents, const th::Tokens& tokens) {
  if (decoder_) {
    model_.plugin().call("advance", decoder_->advance, cache_.get(), parents.data(), tokens.data(),
                         tokens.size());
    run_decoder(std::ssize(tokens));
    return;
  }
  std::vector<Example> extended;
  for (size_t row = 0; row < parents.size(); ++row) {
    append_token(extended.emplace_back(rows_[parents[row]]).sequences.back(), tokens[row]);
  }
  rows_ = std::move(extended);
  run_whole_model();
}

void DecodeBatch::run_decoder(int64_t rows) {
  const th::Tensor hidden =
      block_runner_.forward(rows, [&](int32_t block, const Activations& inputs) {
        return model_.run_block(inputs, decoder_->forward, cache_.get(), block);
      });
  const th::Shape shape{rows, model_.vocab_size()};
  logits_ = block_runner_.from_head(shape, TH_F32, [&] {
    const th::Tensor logits =
        model_.plugin().tensor_from("logits", decoder_->logits, cache_.get(), hidden.get());
    return model_.expect("logits", logits, shape).call("to.dtype", th::Dtype{TH_F32});
  });
}

void DecodeBatch::run_whole_model() {
  const Batch batch(rows_);
  const int32_t* ends = batch.abi().causal->offsets + 1;
  std::vector<int64_t> last_tokens(rows_.size());
  std::transform(ends, ends + rows_.size(), last_tokens.begin(),
                 [](int32_t end) { return end - 1; });
  logits_ = ModelOutput(block_runner_, batch).logits(th::Tensor::of(last_tokens));
}

}  // namespace trainhost
