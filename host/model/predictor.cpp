#include "host/model/predictor.hpp"

#include <trainhost/languages.h>

#include <ranges>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

bool needs_decoder_start(const Instance& model) {
  int32_t needs = 0;
  if (const auto table = model.extension<th_decoder_start>(TH_DECODER_START)) {
    model.call_if_present("is_needed", table->is_needed, &needs);
  }
  return needs != 0;
}

}  // namespace

Predictor::Predictor(const Experiment& experiment, const TrainConfig& train, const Mesh& mesh)
    : vocabulary_(experiment.section("tokenizer")),
      parameters_(mesh),
      model_(experiment.section("model"), parameters_),
      bucket_bytes_(static_cast<int64_t>(experiment.config().parallel.bucket_mb * 0x1p20)),
      is_all_fp32_(train.precision == Precision::kFp32 && train.precision_rules.empty()),
      // A CUDA graph would replay the prefixes that its first batch shared.
      shares_prefixes_(train.share_prefixes && !train.cuda_graphs && mesh.context.size() == 1 &&
                       model_.has_feature(TH_MODEL_SHARES_PREFIXES)) {
  const ParallelConfig& parallel = experiment.config().parallel;
  const auto divide = [&](const char* axis, const char* table, const Group& group) {
    if (group.size() == 1 || model_.divide(table, group)) return;
    parallel.refuse(axis, fmt::format("cannot be used: the {} does not offer {} parallelism",
                                      model_.plugin().title(), axis));
  };
  divide("tensor", TH_TENSOR_PARALLEL, mesh.tensor);
  divide("context", TH_CONTEXT_PARALLEL, mesh.context);
  if (mesh.pipeline.size() > model_.info().block_count) {
    parallel.refuse("pipeline", fmt::format("is more than the {} blocks of the {}",
                                            model_.info().block_count, model_.plugin().title()));
  }
}

void Predictor::declare(Compact compact, const std::function<void()>& adjust) {
  const bool widens = model_.has_feature(TH_MODEL_WIDENS_BF16) && is_all_fp32_ && !is_on_gpu() &&
                      mesh().tensor.size() == 1;
  model_.declare(vocabulary_.size(), languages_, widens);
  adjust();
  for (Parameter* each : parameters_.matching("*")) {
    const bool is_constant =
        compact == Compact::kAll || (compact == Compact::kFrozen && !each->is_trainable);
    const bool is_matrix =
        each->declared.shape.size() == 2 && each->declared.role != TH_ROLE_BUFFER;
    each->is_compact = is_constant && is_matrix && !each->belongs_to_task && mesh().zero < 3 &&
                       (widens || each->dtype == TH_BF16);
  }
  parameters_.lay_out(model_.info().block_count, bucket_bytes_);
  block_runner_ = std::make_unique<BlockRunner>(model_, parameters_);
}

void Predictor::set_lineage(Lineage lineage) {
  lineage_ = lineage;
  generation_ = lineage_.is_published ? read_generation_config(vocabulary_)
                                      : GenerationConfig{.end_tokens = {vocabulary_.end_token()}};
  if (needs_decoder_start(model_.plugin())) vocabulary_.add(TH_TOKEN_DECODER_START);
}

int32_t Predictor::find_language(std::string_view name) const {
  const auto found = std::ranges::find(languages_, name);
  return found == languages_.end() ? -1 : static_cast<int32_t>(found - languages_.begin());
}

ExampleRules Predictor::example_rules() const {
  return {model_.info(), vocabulary_.size(), static_cast<int32_t>(languages_.size())};
}

void Predictor::bind() {
  parameters_.sync_weights();
  model_.bind();
  parameters_.after_each_sync([this] { model_.weights_changed(); });
  computing_thread_ = std::this_thread::get_id();
}

}  // namespace trainhost
