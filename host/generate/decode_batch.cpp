#include "host/generate/decode_batch.hpp"

#include "host/model/model_output.hpp"
#include "host/support/messages.hpp"

namespace trainhost {

DecodeBatch::DecodeBatch(const BlockRunner& block_runner)
    : block_runner_(block_runner),
      model_(block_runner.model()),
      decoder_(model_.plugin().extension<th_decoder>(TH_DECODER)) {}

th::Tensor DecodeBatch::admit(std::span<const Example> prompts, int32_t capacity) {
  if (!decoder_) {
    rows_.insert(rows_.end(), prompts.begin(), prompts.end());
    return run_whole_model(prompts);
  }
  if (first_prompts_) {
    const Batch batch(prompts);
    model_.plugin().call("admit", decoder_->admit, cache_.get(), &batch.abi(), capacity);
    return run_decoder(std::ssize(prompts));
  }
  void* cache = nullptr;
  model_.plugin().call("open", decoder_->open, &first_prompts_.emplace(prompts).abi(), capacity,
                       &cache);
  cache_ = {cache, [this](void* opened) {
              try {
                model_.plugin().call("close", decoder_->close, opened);
              } catch (const std::exception& error) {
                report_late_failure(error.what());
              }
            }};
  return run_decoder(std::ssize(prompts));
}

th::Tensor DecodeBatch::advance(const std::vector<int32_t>& parents, const th::Tokens& tokens) {
  if (decoder_) {
    model_.plugin().call("advance", decoder_->advance, cache_.get(), parents.data(), tokens.data(),
                         tokens.size());
    return run_decoder(std::ssize(tokens));
  }
  std::vector<Example> extended;
  for (size_t row = 0; row < parents.size(); ++row) {
    append_token(extended.emplace_back(rows_[parents[row]]).sequences.back(), tokens[row]);
  }
  rows_ = std::move(extended);
  return run_whole_model(rows_);
}

void DecodeBatch::clear() {
  cache_.reset();
  first_prompts_.reset();
  rows_.clear();
}

th::Tensor DecodeBatch::run_decoder(int64_t rows) const {
  const th::Tensor hidden =
      block_runner_.forward(rows, [&](int32_t block, const Activations& inputs) {
        return model_.run_block(inputs, decoder_->forward, cache_.get(), block);
      });
  const th::Shape shape{rows, model_.vocab_size()};
  return block_runner_.from_head(shape, TH_F32, [&] {
    const th::Tensor logits =
        model_.plugin().tensor_from("logits", decoder_->logits, cache_.get(), hidden.get());
    return model_.expect("logits", logits, shape).call("to.dtype", th::Dtype{TH_F32});
  });
}

th::Tensor DecodeBatch::run_whole_model(std::span<const Example> rows) const {
  const Batch batch(rows);
  const int32_t* ends = batch.abi().causal->offsets + 1;
  std::vector<int64_t> last_tokens(rows.size());
  std::transform(ends, ends + rows.size(), last_tokens.begin(),
                 [](int32_t end) { return end - 1; });
  return ModelOutput(block_runner_, batch).logits(th::Tensor::of(last_tokens));
}

}  // namespace trainhost
