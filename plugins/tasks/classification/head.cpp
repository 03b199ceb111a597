#include "tasks/classification/head.hpp"

namespace tasks::classification {
namespace {

// A model that names no form gets a decoder's, or BERT's.
th_classifier_form form_of(const th_model_info& model) {
  if (model.classifier != nullptr) return th::current(*model.classifier);
  if (model.abilities == TH_MODEL_CAUSAL) return {};
  return {.dense = TH_DENSE_TANH, .has_bias = 1};
}

}  // namespace

Head::Head(const th::TaskSetup& setup, int64_t outputs, std::optional<double> dropout)
    : form_(form_of(setup.predictor().model())) {
  form_.dropout = dropout.value_or(form_.dropout);
  const int64_t width = setup.predictor().model().width;
  const auto add_linear = [&](const std::string& name, int64_t rows, bool has_bias) {
    setup.add_parameter(
        {.name = name + ".weight", .shape = {rows, width}, .init = {TH_INIT_NORMAL, 0.02}});
    if (has_bias)
      setup.add_parameter({.name = name + ".bias", .shape = {rows}, .role = TH_ROLE_BIAS});
  };
  if (form_.dense != TH_DENSE_NONE) add_linear("dense", width, true);
  add_linear("head", outputs, form_.has_bias != 0);
}

void Head::bind(std::span<const th::Tensor> parameters) {
  auto next = parameters.begin();
  if (form_.dense != TH_DENSE_NONE) {
    dense_weight_ = *next++;
    dense_bias_ = *next++;
  }
  weight_ = *next++;
  if (form_.has_bias != 0) bias_ = *next;
}

th::Tensor Head::logits(const th::Forward& forward) const {
  th::Tensor states = forward.hidden().call("index_select", 0, forward.rows());
  if (form_.dense != TH_DENSE_NONE) {
    if (form_.drops_input != 0) states = drop(states, forward.batch(), "dense");
    states = states.call("linear", dense_weight_, dense_bias_)
                 .call(form_.dense == TH_DENSE_RELU ? "relu" : "tanh");
  }
  return drop(states, forward.batch(), "head").call("linear", weight_, bias_);
}

// A row's mask comes from its sequence's key, so it is the same however a step is divided.
th::Tensor Head::drop(const th::Tensor& states, const th_batch& batch, const char* site) const {
  if (batch.training == 0 || form_.dropout == 0) return states;
  const th_pack& pack = *th_output_pack(&batch);
  const th::Shape shape = states.shape();
  std::vector<float> factors;
  for (const uint64_t key : std::span(pack.keys, pack.sequence_count)) {
    th::Random random(th::subkey(key, site));
    std::generate_n(std::back_inserter(factors), shape[1], [&] {
      return random.chance(form_.dropout) ? 0 : static_cast<float>(1 / (1 - form_.dropout));
    });
  }
  return states.call("mul.Tensor", th::Tensor::of(factors).call("view", shape));
}

}  // namespace tasks::classification
