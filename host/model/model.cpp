#include "host/model/model.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

// The values of ATen's `reduction`.
constexpr int kEach = 0;
constexpr int kSum = 2;

th_head_input head_input(const Batch& batch, const th::Tensor& hidden, const th::Tensor& labels) {
  return {sizeof(th_head_input), &batch.abi(), hidden.get(), labels.get(),
          batch.label_weights().get()};
}

}  // namespace

Model::Model(const Section& section, Parameters& parameters)
    : plugin_(section),
      config_(section.as<ModelConfig>()),
      is_fully_sharded_(parameters.mesh().zero == 3),
      parameters_(parameters, "") {
  const th_model& table = plugin_.table();
  plugin_.require({{"describe", table.describe != nullptr},
                   {"declare", table.declare != nullptr},
                   {"bind", table.bind != nullptr},
                   {"forward", table.forward != nullptr},
                   {"logits", table.logits != nullptr}});
  plugin_.call("describe", table.describe, &info_);
  if (info_.abilities == 0 || info_.context <= 0 || info_.block_count <= 0) {
    plugin_.blame("describe", "it must give its abilities, context and block_count");
  }
  if (table.quantize == nullptr || is_fully_sharded_ || is_on_gpu()) {
    info_.features &= ~uint32_t{TH_MODEL_QUANTIZES};
  }
}

std::string Model::describe_adapters(const Json& options) const {
  const std::optional<th_adapters> table = adapters();
  if (!table) return "";
  const std::string text = json_text(options);
  return th::collect<std::string>(
      [&](const th_sink* sink) { th::check(table->describe(th::borrow(text), sink)); });
}

bool Model::divide(const char* id, const Group& group) {
  const std::optional<th_divisible> table = plugin_.extension<th_divisible>(id);
  if (table) plugin_.call("divide", table->divide, groups_.emplace_back(group).abi());
  return table.has_value();
}

void Model::declare(int32_t vocab_size, const std::vector<std::string>& languages,
                    bool widens_bf16) {
  vocab_size_ = vocab_size;
  std::vector<const char*> names(languages.size());
  std::ranges::transform(languages, names.begin(), &std::string::c_str);
  const th_model_setup setup{sizeof(th_model_setup), vocab_size,         names.data(),
                             names.size(),           parameters_.sink(), is_fully_sharded_ ? 1 : 0,
                             widens_bf16 ? 1 : 0};
  plugin_.call("declare", plugin_.table().declare, &setup);
}

void Model::bind() const {
  const std::vector<th_tensor*> handles = parameters_.handles();
  plugin_.call("bind", plugin_.table().bind, handles.data(), handles.size());
}

void Model::weights_changed() const {
  plugin_.call_if_present("weights_changed", plugin_.table().weights_changed);
}

void Model::quantize(th_quantization quantization) const {
  if (quantization == quantization_) return;
  if (quantization != TH_QUANTIZE_NONE && quantization != TH_QUANTIZE_INT8) {
    fail("there is no quantization {}", quantization);
  }
  if (!has_feature(TH_MODEL_QUANTIZES)) {
    refuse(
        "the {} cannot quantise its weights. The bundled models can, on a CPU and without ZeRO-3.",
        plugin_.title());
  }
  plugin_.call("quantize", plugin_.table().quantize, quantization);
  quantization_ = quantization;
}

th::Tensor Model::expect(const char* call, th::Tensor given, const th::Shape& shape) const {
  if (!given) plugin_.blame(call, "it gave no tensor");
  if (given.shape() != shape) {
    plugin_.blame(call, fmt::format("it gave the shape {}, not {}", given.shape(), shape));
  }
  return given;
}

double Model::flops(const Batch& batch) const {
  const th_pack& pack = *th_output_pack(&batch.abi());
  const auto* labels = static_cast<const int32_t*>(th_packed_column_named(&pack, TH_LABELS)->data);
  const size_t count = std::count_if(labels, labels + pack.offsets[pack.sequence_count],
                                     [](int32_t label) { return label != TH_NO_LABEL; });
  double flops = 0;
  plugin_.call_if_present("count_flops", plugin_.table().count_flops, &batch.abi(), count, &flops);
  return flops;
}

th::Tensor Model::hidden_in(const Activations& outputs, int64_t rows) const {
  if (outputs.size() != 1) plugin_.blame("forward", "its last block must have one output");
  return expect("forward", outputs[0], {rows, info_.width});
}

th::Tensor Model::logits(const Batch& batch, const th::Tensor& hidden) const {
  const th_head_input input = head_input(batch, hidden, {});
  return expect("logits", plugin_.tensor_from("logits", plugin_.table().logits, &input),
                {hidden.shape()[0], vocab_size_})
      .call("to.dtype", th::Dtype{TH_F32});
}

th::Tensor Model::log_probs(const Batch& batch, const th::Tensor& hidden,
                            const th::Tensor& labels) const {
  if (plugin_.table().log_probs == nullptr) {
    return th::call("cross_entropy_loss", logits(batch, hidden), labels, std::nullopt, kEach)
        .call("neg");
  }
  const th_head_input input = head_input(batch, hidden, labels);
  return expect("log_probs", plugin_.tensor_from("log_probs", plugin_.table().log_probs, &input),
                labels.shape());
}

th::Tensor Model::loss(const Batch& batch, const th::Tensor& hidden, const th::Tensor& labels,
                       double smoothing, double scale) const {
  if (plugin_.table().loss == nullptr) {
    return th::call("cross_entropy_loss", logits(batch, hidden), labels, std::nullopt, kSum,
                    th::keyword("label_smoothing", smoothing))
        .call("mul.Scalar", scale);
  }
  const th_head_input input = head_input(batch, hidden, labels);
  return expect("loss", plugin_.tensor_from("loss", plugin_.table().loss, &input, smoothing, scale),
                {});
}

}  // namespace trainhost
