// A model says how to compute. This one predicts a token from the two before it, through a hidden
// layer. <trainhost/model.hpp> lists the other methods that a model may have.
#include <trainhost/model.hpp>

namespace {

class Model {
 public:
  explicit Model(const th::Host& host)
      : width_(host.get<int32_t>("width")), context_(host.get<int32_t>("context")) {}

  void describe(th_model_info& info) const {
    info.abilities = TH_MODEL_CAUSAL;
    info.context = context_;
    info.width = width_;
    info.block_count = 1;
  }

  // The host allocates, initialises and saves them.
  void declare(const th_model_setup& setup) const {
    const th::Init init{TH_INIT_NORMAL, 0.1};
    const th::Shape table{setup.vocab_size, width_};
    th::add_parameter(setup.parameters, {"tokens", table, TH_ROLE_EMBEDDING, init, TH_ROWS_TOKENS});
    th::add_parameter(setup.parameters,
                      {"mix", {width_, int64_t{2} * width_}, TH_ROLE_WEIGHT, init});
    th::add_parameter(setup.parameters, {"head", table, TH_ROLE_EMBEDDING, init, TH_ROWS_TOKENS});
  }

  void bind(std::vector<th::Tensor> parameters) {
    tokens_ = parameters[0];
    mix_ = parameters[1];
    head_ = parameters[2];
  }

  // The batch's sequences lie end to end, and none may see into another.
  std::vector<th::Tensor> forward(int32_t /*block*/, const th_batch& batch,
                                  const std::vector<th::Tensor>& /*inputs*/) const {
    const th_pack& pack = *batch.causal;
    std::vector<int64_t> before;
    for (size_t i = 0; i < pack.sequence_count; ++i) {
      for (int32_t at = pack.offsets[i]; at < pack.offsets[i + 1]; ++at) {
        before.push_back(std::max(at - 1, pack.offsets[i]));
      }
    }
    // Operators have the names that they have in PyTorch's torch.ops.aten.
    const th::Tensor ids = th::Tensor::share(th_packed_column_named(&pack, TH_TOKENS)->tensor);
    const th::Tensor own = th::call("embedding", tokens_, ids);
    const th::Tensor previous = own.call("index_select", 0, th::Tensor::of(before));
    return {th::call("cat", std::vector{previous, own}, 1).call("linear", mix_).call("tanh")};
  }

  th::Tensor logits(const th_head_input& input) const {
    return th::Tensor::share(input.hidden).call("linear", head_);
  }

 private:
  int32_t width_;
  int32_t context_;
  th::Tensor tokens_;
  th::Tensor mix_;
  th::Tensor head_;
};

}  // namespace

TH_EXPORT(th::model<Model>({
    .name = "@NAME@",
    .summary = "Predicts a token from the two before it",
    .options =
        {
            th::option("width", TH_OPTION_INT, "32", "The size of a hidden state", "[1, inf)"),
            th::option("context", TH_OPTION_INT, "64", "The longest sequence", "[1, inf)"),
        },
}))
