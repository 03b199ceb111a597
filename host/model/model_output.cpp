#include "host/model/model_output.hpp"

#include "host/support/error.hpp"

namespace trainhost {

ModelOutput::ModelOutput(const BlockRunner& block_runner, const Batch& batch)
    : ModelOutput(block_runner, batch,
                  block_runner.forward(batch.output_tokens(),
                                       [&](int32_t block, const Activations& inputs) {
                                         return block_runner.model().forward(block, batch, inputs);
                                       })) {}

ModelOutput::ModelOutput(const BlockRunner& block_runner, const Batch& batch, th::Tensor hidden,
                         std::function<void(const th::Tensor&)> backward)
    : block_runner_(block_runner),
      model_(block_runner.model()),
      batch_(batch),
      hidden_(std::move(hidden)),
      backward_(std::move(backward)) {}

th::Tensor ModelOutput::from_head(const th::Shape& shape, th_dtype dtype,
                                  const std::function<th::Tensor()>& compute) const {
  const auto converted = [&] { return compute().call("to.dtype", th::Dtype{dtype}); };
  if (batch_.is_for_training()) return converted();
  const NoGradients no_gradients;
  return block_runner_.from_head(shape, dtype, converted);
}

const th_forward* ModelOutput::as_abi(LossMeasures* measures) {
  measures_ = measures;
  abi_hidden_ =
      from_head({batch_.output_tokens(), model_.info().width}, TH_F32, [&] { return hidden_; });
  abi_ = {sizeof(th_forward),
          this,
          &batch_.abi(),
          abi_hidden_.get(),
          batch_.rows().get(),
          batch_.labels().get(),
          th::callback<&ModelOutput::abi_log_probs>,
          th::callback<&ModelOutput::abi_logits>,
          CurrentStep::get(),
          th::callback<&ModelOutput::abi_measure>,
          th::callback<&ModelOutput::abi_add_loss>};
  return &abi_;
}

th::Tensor ModelOutput::labelled_states() const {
  if (batch_.rows().size() == batch_.output_tokens()) return hidden_;
  return hidden_.call("index_select", 0, batch_.rows());
}

th::Tensor ModelOutput::loss(double smoothing, double scale) const {
  return model_.loss(batch_, labelled_states(), batch_.labels(), smoothing, scale);
}

ModelOutput::Score ModelOutput::score() const {
  const auto sums = from_head({2}, TH_F64, [&] { return loss_and_correct(); }).to_vector<double>();
  return {sums[0], sums[1]};
}

th::Tensor ModelOutput::loss_and_correct() const {
  // Accuracy needs the logits themselves, so take what suits a cache, or fills a GPU, at a time.
  const int64_t rows_at_once =
      std::max(16, (is_on_gpu() ? 1 << 26 : 1 << 20) / model_.vocab_size());
  const th::Tensor states = labelled_states();
  const auto total = [](const th::Tensor& each) {
    return each.call("sum", th::keyword("dtype", th::Dtype{TH_F64}));
  };
  th::Tensor sums = th::Tensor::zeros({2}, TH_F64);
  for (int64_t start = 0; start < batch_.labels().size(); start += rows_at_once) {
    const auto part = [&](const th::Tensor& all) {
      return all.call("slice.Tensor", 0, start, start + rows_at_once);
    };
    const th::Tensor logits = model_.logits(batch_, part(states));
    const th::Tensor labels = part(batch_.labels());
    const th::Tensor log_probs =
        logits.call("log_softmax.int", 1).call("gather", 1, labels.call("unsqueeze", 1));
    const th::Tensor correct = logits.call("argmax", 1).call("eq.Tensor", labels);
    sums.call("add_.Tensor",
              th::call("stack", std::vector{total(log_probs).call("neg"), total(correct)}));
  }
  return sums;
}

th::Tensor ModelOutput::logits(const th::Tensor& rows) const {
  return from_head({rows.size(), model_.vocab_size()}, TH_F32,
                   [&] { return model_.logits(batch_, hidden_.call("index_select", 0, rows)); });
}

void ModelOutput::abi_log_probs(th_tensor** log_probs) const {
  *log_probs = from_head({batch_.labels().size()}, TH_F32, [&] {
                 return model_.log_probs(batch_, labelled_states(), batch_.labels());
               }).release();
}

void ModelOutput::abi_logits(th_tensor* rows, th_tensor** result) const {
  *result = logits(th::Tensor::share(rows)).release();
}

void ModelOutput::abi_measure(const char* name, th_tensor* sum, double count) const {
  if (measures_ == nullptr) return;
  const auto found = measures_->find(name);
  if (found == measures_->end()) fail("it did not announce the measure '{}' in declare", name);
  const th::Tensor given = th::Tensor::share(sum);
  if (!given || given.size() != 1) fail("its measure '{}' must be one number", name);
  const th::Tensor term = given.call("detach").call("sum", th::keyword("dtype", th::Dtype{TH_F64}));
  DeviceMean& mean = found->second;
  mean = {mean.sum ? mean.sum.call("add.Tensor", term) : term, mean.count + count};
}

void ModelOutput::abi_add_loss(th_tensor* term) {
  const th::Tensor given = th::Tensor::share(term);
  if (!given || given.size() != 1) fail("a term of its loss must be one number");
  if (backward_) backward_(given.call("sum"));
  const th::Tensor value = given.call("detach").call("sum");
  added_loss_ = added_loss_ ? added_loss_.call("add.Tensor", value) : value;
}

}  // namespace trainhost
