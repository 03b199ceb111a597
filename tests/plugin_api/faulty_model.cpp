// An encoder-decoder that keeps the ABI's rules, but for those that it is told to break. Each token
// reads one other token of its pack and one of the source, through a gate that starts at zero.
#include <trainhost/model.hpp>

namespace {

class FaultyModel {
 public:
  explicit FaultyModel(const th::Host& host)
      : faults_(host.get<std::vector<std::string>>("faults")) {}

  void describe(th_model_info& info) const {
    info.abilities = TH_MODEL_CAUSAL | TH_MODEL_ENCODER_DECODER;
    info.context = 32;
    info.width = kWidth;
    info.block_count = 2;
  }

  void declare(const th_model_setup& setup) const {
    const th::Shape table{setup.vocab_size, kWidth};
    const th::Init normal{TH_INIT_NORMAL, 0.1};
    th::add_parameter(setup.parameters, {.name = "tokens", .shape = table, .init = normal});
    th::add_parameter(setup.parameters,
                      {.name = "gate", .shape = {kWidth}, .block = has("gate's block") ? 0 : 1});
    th::add_parameter(
        setup.parameters,
        {.name = "head", .shape = table, .init = normal, .block = has("head's block") ? 0 : 1});
  }

  void bind(std::vector<th::Tensor> parameters) { parameters_ = std::move(parameters); }

  std::vector<th::Tensor> forward(int32_t block, const th_batch& batch,
                                  const std::vector<th::Tensor>& inputs) const {
    if (block == 0) return embedded(batch);
    th::Tensor read = inputs[0].call("index_select", 0, th::Tensor::of(neighbours(batch)));
    if (batch.bidirectional != nullptr) {
      read = read.call("add.Tensor",
                       inputs[1].call("index_select", 0, th::Tensor::of(source_tokens(batch))));
    }
    return {inputs[0].call("addcmul", read, parameters_[1])};
  }

  th::Tensor logits(const th_head_input& input) const {
    return th::Tensor::share(input.hidden).call("linear", parameters_[2]);
  }

 private:
  static constexpr int32_t kWidth = 8;

  bool has(const char* fault) const { return std::ranges::count(faults_, fault) > 0; }

  std::vector<th::Tensor> embedded(const th_batch& batch) const {
    std::vector<th::Tensor> states;
    for (const th_pack* pack : {batch.causal, batch.bidirectional}) {
      if (pack == nullptr) continue;
      const char* column = has("labels") && pack == batch.causal ? TH_LABELS : TH_TOKENS;
      const auto ids = th::Tensor::share(th_packed_column_named(pack, column)->tensor);
      states.push_back(parameters_[0].call("embedding", ids.call("clamp_min", 0)));
    }
    return states;
  }

  std::vector<int64_t> neighbours(const th_batch& batch) const {
    const th_pack& pack = *batch.causal;
    const int step = has("future in training") && batch.training != 0 ? 1 : -1;
    std::vector<int64_t> rows;
    for (size_t i = 0; i < pack.sequence_count; ++i) {
      const bool leaks =
          has("within an example") && i > 0 && pack.examples[i] == pack.examples[i - 1];
      for (int32_t at = pack.offsets[i]; at < pack.offsets[i + 1]; ++at) {
        rows.push_back(std::clamp(at + step, leaks ? 0 : pack.offsets[i], pack.offsets[i + 1] - 1));
      }
    }
    return rows;
  }

  std::vector<int64_t> source_tokens(const th_batch& batch) const {
    const th_pack& pack = *batch.causal;
    std::vector<int64_t> rows;
    for (size_t i = 0; i < pack.sequence_count; ++i) {
      rows.resize(pack.offsets[i + 1],
                  batch.bidirectional->offsets[has("source") ? 0 : batch.sources[i]]);
    }
    return rows;
  }

  std::vector<std::string> faults_;
  std::vector<th::Tensor> parameters_;
};

}  // namespace

TH_EXPORT(th::model<FaultyModel>({
    .name = "faulty",
    .summary = "Breaks rules of the ABI",
    .options = {th::option("faults", TH_OPTION_STRING, "[]", "Which ones", nullptr,
                           TH_OPTION_LIST)},
}))
