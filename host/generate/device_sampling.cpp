#include "host/generate/sampling.hpp"

namespace trainhost {
namespace {

th::Tensor as(const th::Tensor& tensor, th_dtype dtype) {
  return tensor.call("to.dtype", th::Dtype{dtype});
}

// The column of each row at which its cumulative probability passes that row's unit.
th::Tensor sample_columns(const th::Tensor& log_probs, const th::Tensor& units,
                          const th_decoding& decoding) {
  // Integers sum to the same in any order, which a GPU does not fix for floats.
  const th::Tensor probs = with_temperature(log_probs, decoding).call("softmax.int", 1);
  const th::Tensor mass = as(probs.call("mul.Scalar", 0x1p48), TH_I64).call("cumsum", 1);
  const int64_t last = mass.shape()[1] - 1;
  const auto column_of = [&](const th::Tensor& goals, bool must_pass) {
    return th::call("searchsorted.Tensor", mass, as(goals, TH_I64), th::keyword("right", must_pass))
        .call("clamp_max", last);
  };
  th::Tensor total = mass.call("narrow", 1, last, 1);
  if (has_top_p(decoding)) {
    const th::Tensor goals = as(total, TH_F64).call("mul.Scalar", decoding.top_p).call("ceil");
    total = mass.call("gather", 1, column_of(goals, false));
  }
  return column_of(units.call("mul.Tensor", total), true);
}

// The log-probabilities and the ids of the tokens that are drawn, each as [draws, 1].
std::array<th::Tensor, 2> draw_tokens(const th::Tensor& log_probs, const TokenQuery& query,
                                      const th_decoding& decoding) {
  std::vector<int64_t> rows;
  std::vector<double> units;
  for (const auto& [row, unit] : query.draws) {
    rows.push_back(row);
    units.push_back(unit);
  }
  th::Tensor values = log_probs.call("index_select", 0, th::Tensor::of(rows));
  if (decoding.temperature <= 0) return th::call_for<2>("max.dim", values, 1, true);

  th::Tensor tokens;
  if (decoding.top_k > 0 || has_top_p(decoding)) {
    const int64_t size = values.shape()[1];
    const auto [sorted, ids] = th::call_for<2>(
        "topk", values, decoding.top_k > 0 ? std::min<int64_t>(decoding.top_k, size) : size, 1);
    values = sorted;
    tokens = ids;
  }
  const th::Tensor columns =
      sample_columns(values, th::Tensor::of(units).call("unsqueeze", 1), decoding);
  return {values.call("gather", 1, columns), tokens ? tokens.call("gather", 1, columns) : columns};
}

}  // namespace

std::vector<Candidate> choose_on_device(const th::Tensor& log_probs, const TokenQuery& query,
                                        const th_decoding& decoding) {
  const auto [values, tokens] =
      query.likeliest > 0
          ? th::call_for<2>("topk", log_probs, std::min(query.likeliest, log_probs.shape()[1]), 1)
          : draw_tokens(log_probs, query, decoding);
  const std::vector<double> pairs =
      th::call("stack", std::vector{as(tokens, TH_F64), as(values, TH_F64)}, 2).to_vector<double>();
  std::vector<Candidate> answer;
  for (size_t i = 0; i < pairs.size(); i += 2) {
    answer.push_back({static_cast<int32_t>(pairs[i]), static_cast<float>(pairs[i + 1])});
  }
  return answer;
}

}  // namespace trainhost
