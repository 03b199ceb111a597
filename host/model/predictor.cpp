#include "host/model/predictor.hpp"

#include <ranges>

#include "host/decode/search.hpp"
#include "host/model/forward.hpp"
#include "host/support/error.hpp"

namespace trainhost {

Predictor::Predictor(const Experiment& experiment, const Mesh& mesh)
    : vocabulary(experiment["tokenizer"]),
      parameters(mesh),
      model(experiment["model"], parameters),
      parallel_(experiment["parallel"]) {
  const auto divide = [&](const char* axis, const char* table, const Group& group) {
    if (group.size() == 1 || model.divide(table, group)) return;
    parallel_.refuse(axis, fmt::format("cannot be used: the {} does not offer {} parallelism",
                                       model.plugin().title(), axis));
  };
  divide("tensor", TH_TENSOR_PARALLEL, mesh.tensor);
  divide("context", TH_CONTEXT_PARALLEL, mesh.context);
  if (mesh.pipeline.size() > model.info().block_count) {
    parallel_.refuse("pipeline", fmt::format("is more than the {} blocks of the {}",
                                             model.info().block_count, model.plugin().title()));
  }
}

void Predictor::declare(const std::function<void()>& adjust) {
  model.declare(vocabulary.size(), languages);
  adjust();
  parameters.lay_out(model.info().block_count,
                     static_cast<int64_t>(parallel_.get<double>("bucket_mb") * 0x1p20));
  chain_ = std::make_unique<Chain>(model, parameters);
}

void Predictor::inherit(Lineage from) {
  lineage = from;
  generation = lineage.is_published ? read_generation_config(vocabulary)
                                    : GenerationConfig{.end_tokens = {vocabulary.end_token()}};
}

int32_t Predictor::find_language(std::string_view name) const {
  const auto found = std::ranges::find(languages, name);
  return found == languages.end() ? -1 : static_cast<int32_t>(found - languages.begin());
}

ExampleRules Predictor::example_rules() const {
  return {model.info(), vocabulary.size(), static_cast<int32_t>(languages.size())};
}

const th_predictor* Predictor::lend() {
  lent_ = {
      .struct_size = sizeof(th_predictor),
      .context = this,
      .model = &model.info(),
      .tokenizer_size = vocabulary.tokenizer_size(),
      .end_token = vocabulary.end_token(),
      .find_token =
          [](void* self, th_string name) {
            int32_t id = -1;
            th_error_release(th::guard(
                [&] { id = static_cast<Predictor*>(self)->vocabulary.find(th::view(name)); }));
            return id;
          },
      .find_language =
          [](void* self, th_string name) {
            return static_cast<Predictor*>(self)->find_language(th::view(name));
          },
      .encode = th::callback<&Predictor::encode>,
      .decode = th::callback<&Predictor::decode>,
      .generate = th::callback<&Predictor::generate>,
      .infer = th::callback<&Predictor::infer>,
      .layout_version = lineage.layout_version,
  };
  return &lent_;
}

void Predictor::bind() {
  parameters.publish();
  model.bind();
  computing_thread_ = std::this_thread::get_id();
}

std::vector<Example> Predictor::checked(std::span<const th_example> given) const {
  if (computing_thread_ != std::this_thread::get_id()) {
    fail("a model cannot be run from declare, nor from the prepare of a pure task");
  }
  const Mesh& mesh = parameters.mesh();
  if (CurrentCall::function() == std::string_view("loss") &&
      (mesh.zero == 3 || mesh.pipeline.size() > 1)) {
    fail("under parallel.pipeline or ZeRO-3, the model cannot be run from a task's loss");
  }
  ExampleRules rules = example_rules();
  rules.labels_are_tokens = false;
  std::vector<Example> examples;
  for (const th_example& each : given) examples.push_back(checked_example(each, rules));
  return examples;
}

void Predictor::encode(th_string text, uint32_t flags, const th_sink* ids) const {
  th::write(ids, vocabulary.encode(th::view(text), flags));
}

void Predictor::decode(const int32_t* ids, size_t count, uint32_t flags,
                       const th_sink* text) const {
  th::write(text, vocabulary.decode({ids, count}, flags));
}

void Predictor::generate(const th_example* prompts, const uint64_t* keys, size_t count,
                         const th_decoding* decoding,
                         th_error* (*visit)(void*, const th_hypothesis*), void* visitor) const {
  std::vector<Example> examples = checked(th::current_array(prompts, count));
  for (size_t i = 0; i < count; ++i) {
    examples[i].key = keys[i];
    apply_length_limit(generation, examples[i]);
  }
  const auto found = search(chain(), generation, examples, th::current(*decoding));
  for (size_t prompt = 0; prompt < count; ++prompt) {
    for (const th::Hypothesis& each : found[prompt]) {
      const th_hypothesis hypothesis{sizeof(th_hypothesis), prompt,     each.tokens.data(),
                                     each.tokens.size(),    each.score, each.ended ? 1 : 0};
      th::check(visit(visitor, &hypothesis));
    }
  }
}

void Predictor::infer(const th_example* examples, size_t count,
                      th_error* (*visit)(void*, const th_forward*), void* visitor) const {
  if (count == 0) return;
  const NoGradients no_gradients;
  const Batch batch(checked(th::current_array(examples, count)));
  th::check(visit(visitor, Forward(chain(), batch).lend()));
}

FrozenModel::FrozenModel(const Section& section, const Experiment& user)
    : source_(section["init"], user),
      experiment_(source_.experiment()),
      predictor_(experiment_, Mesh::alone()) {
  source_.restore(predictor_.vocabulary);
  predictor_.inherit(source_.lineage());
  predictor_.languages = source_.languages();
  predictor_.declare([] {});
  predictor_.parameters.allocate();
  for (const Shard& shard : predictor_.parameters.shards()) {
    const th::Shape& shape = shard.piece.shape;
    const auto weight = source_.weight(shard.name);
    // It may have further rows, which pad the vocabulary.
    if (!weight || weight->shape.size() != shape.size() || weight->shape < shape ||
        !std::ranges::equal(weight->shape | std::views::drop(1), shape | std::views::drop(1))) {
      refuse("{} has no '{}' of the shape {}", source_.folder(), shard.name, shape);
    }
    shard.edit(weight->read);
  }
  predictor_.bind();
}

}  // namespace trainhost
