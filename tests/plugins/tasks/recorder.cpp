// A model that shows tests what the tasks feed it: a JSON line for each sequence of each batch.
#include <fstream>
#include <nlohmann/json.hpp>
#include <trainhost/model.hpp>

namespace {

class Recorder {
 public:
  explicit Recorder(const th::Host& host) : host_(host) {}

  void describe(th_model_info& info) const {
    info.abilities = TH_MODEL_CAUSAL | TH_MODEL_BIDIRECTIONAL | TH_MODEL_ENCODER_DECODER;
    if (host_.get<bool>("decoder_only")) info.abilities = TH_MODEL_CAUSAL;
    info.context = host_.get<int32_t>("context");
    info.width = 1;
    info.block_count = 1;
  }

  void declare(const th_model_setup& setup) const {
    th::add_parameter(setup.parameters, {.name = "table", .shape = {setup.vocab_size, 1}});
  }

  void bind(std::vector<th::Tensor> parameters) { table_ = std::move(parameters.at(0)); }

  std::vector<th::Tensor> forward(int32_t /*block*/, const th_batch& batch,
                                  const std::vector<th::Tensor>& /*inputs*/) const {
    std::ofstream report(host_.get<std::string>("report"), std::ios::app);
    for (const th_pack* pack : {batch.bidirectional, batch.causal}) {
      for (size_t i = 0; pack != nullptr && i < pack->sequence_count; ++i) {
        nlohmann::json line;
        for (const th_packed_column& column : std::span(pack->columns, pack->column_count)) {
          const auto* items = static_cast<const int32_t*>(column.data);
          line[column.name] = th::TokenSpan(items + pack->offsets[i], items + pack->offsets[i + 1]);
        }
        report << line << '\n';
      }
    }
    th_tensor* tokens = th_packed_column_named(th_output_pack(&batch), TH_TOKENS)->tensor;
    return {table_.call("embedding", th::Tensor::share(tokens))};
  }

  th::Tensor logits(const th_head_input& input) const {
    return th::Tensor::share(input.hidden).call("linear", table_);
  }

 private:
  th::Host host_;
  th::Tensor table_;
};

}  // namespace

TH_EXPORT(th::model<Recorder>({
    .name = "recorder",
    .summary = "Shows what the tasks give",
    .options = {th::option("report", TH_OPTION_PATH, nullptr, "The file to add the lines to"),
                th::option("context", TH_OPTION_INT, "64", "Tokens in a sequence"),
                th::option("decoder_only", TH_OPTION_BOOL, "false",
                           "It takes causal sequences alone")},
}))
