#include "tasks/library/logits.hpp"

namespace tasks {

std::vector<LabelChunk> label_chunks(const th::Forward& forward, const th::Predictor& model) {
  // Each chunk reads the head's whole matrix, which fewer rows would not repay.
  const int64_t most = std::max(256, (1 << 23) / model.vocab_size());
  const int64_t labels = forward.labels().size();
  std::vector<LabelChunk> chunks;
  for (int64_t begin = 0; begin < labels; begin += most) {
    chunks.push_back({begin, std::min(most, labels - begin)});
  }
  return chunks;
}

th::Tensor log_softmax_of(const th::Forward& forward, LabelChunk chunk, double temperature) {
  const th::Tensor logits = forward.logits(chunk.of(forward.rows()));
  return (temperature == 1 ? logits : logits.call("div.Scalar", temperature))
      .call("log_softmax.int", 1);
}

th::Tensor at_labels(const th::Tensor& log_softmax, const th::Forward& forward, LabelChunk chunk) {
  return log_softmax.call("gather", 1, chunk.of(forward.labels()).call("unsqueeze", 1))
      .call("squeeze.dim", 1);
}

th::Tensor labelled_column(const th::Forward& forward, const char* name) {
  const th_packed_column* column = th_packed_column_named(th_output_pack(&forward.batch()), name);
  return th::Tensor::share(column->tensor).call("index_select", 0, forward.rows());
}

std::span<const float> add_labelled_column(th::Sequence& sequence, const char* name,
                                           std::span<const float> values) {
  std::vector<float>& column =
      sequence.more_floats.emplace_back(name, std::vector<float>(sequence.tokens.size())).second;
  size_t used = 0;
  for (size_t at = 0; at < sequence.labels.size(); ++at) {
    if (sequence.labels[at] != TH_NO_LABEL) column[at] = values[used++];
  }
  return values.subspan(used);
}

}  // namespace tasks
