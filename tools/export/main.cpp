// trainhost export
#include "host/checkpoint/run_folder.hpp"
#include "host/cli/experiment_loader.hpp"
#include "host/model/state_dict.hpp"
#include "host/support/helpers.hpp"
#include "host/support/messages.hpp"
#include "tools/export/files.hpp"
#include "tools/export/form.hpp"
#include "tools/export/huggingface_writer.hpp"
#include "tools/export/prompt_layout.hpp"

namespace trainhost {
namespace {

// The masters become the mean of `last` and of the checkpoints before it. Each one's adapters are
// merged first, since a product of mean factors is not the mean of the products.
void average(const Experiment& experiment, const ModelContext& context, const Checkpoint& last,
             int64_t count) {
  const RunFolder run(last.folder().parent_path().parent_path());
  std::vector<int64_t> steps = run.owns(last) ? run.steps() : std::vector{last.step()};
  std::erase_if(steps, [&](int64_t step) { return step > last.step(); });
  if (std::ssize(steps) < count) {
    refuse(
        "--average {} needs as many checkpoints, and there are only those of the steps {}. Set "
        "checkpoint.every and checkpoint.keep.",
        count, fmt::join(steps, ", "));
  }
  steps.erase(steps.begin(), steps.end() - count);
  note("averaging the steps {}", fmt::join(steps, ", "));
  const Predictor& predictor = context.predictor();
  const Shards shards = predictor.parameters().shards();
  for (double seen = 0; const int64_t step : steps) {
    const Pretrained source(run.checkpoint_path(step), experiment);
    ++seen;
    for (size_t i = 0; i < shards.size(); ++i) {
      const auto weight = source.weight(shards[i].name, predictor.model().adapters());
      if (!weight) {  // A new adapter changes nothing.
        initialize(predictor.parameters().all()[i].declared, shards[i],
                   experiment.config().run.seed);
        continue;
      }
      const th::Tensor values = shards[i].values.call("empty_like");
      weight->read(0, values.elements<float>());
      shards[i].values.call("lerp_.Scalar", values, 1 / seen);
    }
  }
}

// It is converted from a Hugging Face folder, so that the two kinds of export always agree.
void write_gguf(const Arguments& arguments, const fs::path& destination,
                const std::function<void(const fs::path&)>& write_folder) {
  const StagedFolder scratch(destination);
  const fs::path folder = scratch.path() / "model";
  const fs::path file = scratch.path() / "model.gguf";
  write_folder(folder);
  std::vector<std::string> words{folder, file};
  for (const char* flag : {"dtype", "quantize"}) {
    if (const auto value = arguments.text(flag))
      words.push_back(fmt::format("--{}={}", flag, *value));
  }
  if (!helper_output("export-gguf", words)) refuse("{} was not written", destination);
  fs::rename(file, destination);
}

void write_state_dict(const Model& model, const ExportForm& form) {
  // 16 bits would round buffers of indices.
  if (form.kind != ExportForm::Kind::kModel || form.dtype != TH_F32) {
    refuse("the {} is exported only as a folder with its state_dict, in fp32",
           model.plugin().title());
  }
  write_folder_atomically(form.destination, [&](const fs::path& folder) {
    write_tensors(state_dict(model), form.dtype, folder / HuggingFaceFolder::kWeights);
  });
}

int export_model(const Arguments& given) {
  Arguments arguments = given;
  const int64_t count = arguments.integer("average", 1).value_or(1);
  const ExportForm form(arguments);
  arguments.flags["set"] = {"run.device=cpu"};
  ExperimentLoader loaded(arguments, true);
  Datasets& data = loaded.resolve_for_inference();
  if (count > 1 && loaded.checkpoint() == nullptr) refuse("--average needs a run folder");
  ModelSource source = loaded.source();
  source.keeps_fp32 = true;
  ModelContext context(loaded.experiment(), data, source);
  std::optional<ExportedAdapter> adapter;
  if (form.kind == ExportForm::Kind::kAdapter)
    adapter.emplace(loaded.experiment(), context.predictor(), form.base);
  context.fill_masters(false);
  if (count > 1) average(loaded.experiment(), context, *loaded.checkpoint(), count);
  context.predictor().bind();

  const auto write_folder = [&](th_dtype dtype, const fs::path& folder) {
    write_for_huggingface(context.predictor(), prompt_layout(context),
                          ExportedClassifier::of(context), std::move(adapter), dtype, folder);
  };
  if (has_state_dict(context.predictor().model())) {
    write_state_dict(context.predictor().model(), form);
  } else if (form.kind == ExportForm::Kind::kGguf) {
    write_gguf(given, form.destination, std::bind_front(write_folder, TH_F32));
  } else {
    write_folder(form.dtype, form.destination);
  }
  note("wrote {}", form.destination);
  return 0;
}

}  // namespace
}  // namespace trainhost

int main(int argc, char** argv) {
  return trainhost::run_as_helper(trainhost::export_command(), trainhost::export_model,
                                  {argv + 1, argv + argc});
}
