#include "host/model/forward.hpp"

namespace trainhost {

Forward::Forward(const Model& model, const Batch& batch)
    : model_(model),
      batch_(batch),
      hidden_(model.hidden_states(batch)),
      abi_{sizeof(th_forward),
           this,
           &batch.abi(),
           hidden_.get(),
           batch.rows().get(),
           batch.labels().get(),
           th::callback<&Forward::give_log_probs>,
           th::callback<&Forward::give_logits>} {}

th::Tensor Forward::labelled_states() const {
  if (batch_.rows().size() == batch_.output_tokens()) return hidden_;
  return hidden_.call("index_select", 0, batch_.rows());
}

th::Tensor Forward::loss(double smoothing, double scale) const {
  return model_.loss(batch_, labelled_states(), batch_.labels(), smoothing, scale);
}

Forward::Score Forward::score() const {
  // Accuracy needs the logits themselves, so take a few megabytes of them at a time.
  const int64_t rows_at_once = std::max(16, (1 << 20) / model_.vocab_size());
  const th::Tensor states = labelled_states();
  Score score;
  for (int64_t start = 0; start < batch_.labels().size(); start += rows_at_once) {
    const auto part = [&](const th::Tensor& all) {
      return all.call("slice.Tensor", 0, start, start + rows_at_once);
    };
    const th::Tensor logits = model_.logits(batch_, part(states));
    const th::Tensor labels = part(batch_.labels());
    const th::Tensor log_probs =
        logits.call("log_softmax.int", 1).call("gather", 1, labels.call("unsqueeze", 1));
    score.loss -= log_probs.call("sum", th::keyword("dtype", th::Dtype{TH_F64})).item();
    score.correct += logits.call("argmax", 1).call("eq.Tensor", labels).call("sum").item();
  }
  return score;
}

th::Tensor Forward::logits(const th::Tensor& rows) const {
  return model_.logits(batch_, hidden_.call("index_select", 0, rows));
}

void Forward::give_log_probs(th_tensor** log_probs) const {
  *log_probs = model_.log_probs(batch_, labelled_states(), batch_.labels()).release();
}

void Forward::give_logits(th_tensor* rows, th_tensor** result) const {
  *result = logits(th::Tensor::share(rows)).release();
}

}  // namespace trainhost
