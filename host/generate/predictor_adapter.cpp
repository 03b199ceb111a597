#include "host/generate/predictor_adapter.hpp"

#include "host/generate/begin_tokens.hpp"
#include "host/generate/engine.hpp"
#include "host/generate/rollout_stats.hpp"
#include "host/generate/stop_strings.hpp"
#include "host/model/model_output.hpp"
#include "host/support/error.hpp"
#include "host/support/phase.hpp"

namespace trainhost {
namespace {

GenerationConfig config_for(const th_decoding& decoding, GenerationConfig config) {
  if (decoding.is_on_policy != 0) {
    config = GenerationConfig{.end_tokens = config.end_tokens, .forced_bos = config.forced_bos};
  }
  GenerateConfig given;
  if (decoding.repetition_penalty > 0) given.repetition_penalty = decoding.repetition_penalty;
  if (decoding.no_repeat_ngram_size > 0) given.no_repeat_ngram_size = decoding.no_repeat_ngram_size;
  config.override_with(given);
  return config;
}

void record(const std::vector<Hypotheses>& found, double seconds) {
  RolloutStats* stats = RolloutRecorder::stats();
  if (stats == nullptr) return;
  stats->generating_seconds += seconds;
  for (const Hypotheses& of_prompt : found) {
    stats->counts["samples"] += std::ssize(of_prompt);
    stats->counts["cut_off"] += std::ranges::count(of_prompt, false, &th::Hypothesis::ended);
  }
}

th_hypothesis view_of(const th::Hypothesis& each, size_t prompt) {
  const int32_t ended = each.stopped ? TH_ENDED_BY_STOP_STRING : TH_ENDED_BY_TOKEN;
  return {sizeof(th_hypothesis),
          prompt,
          each.tokens.data(),
          each.tokens.size(),
          each.score,
          each.ended ? ended : 0,
          each.log_probs.data(),
          each.log_probs.size(),
          each.end_token};
}

}  // namespace

PredictorAdapter::PredictorAdapter(const Predictor& predictor, Adapters adapters)
    : predictor_(&predictor),
      adapters_(adapters),
      abi_{
          .struct_size = sizeof(th_predictor),
          .context = this,
          .model = &predictor.model().info(),
          .tokenizer_size = predictor.vocabulary().tokenizer_size(),
          .end_token = predictor.vocabulary().end_token(),
          .find_token =
              [](void* self, th_string name) {
                const Predictor& own = *static_cast<PredictorAdapter*>(self)->predictor_;
                int32_t id = -1;
                th_error_release(th::guard([&] { id = own.vocabulary().find(th::view(name)); }));
                return id;
              },
          .find_language =
              [](void* self, th_string name) {
                return static_cast<PredictorAdapter*>(self)->predictor_->find_language(
                    th::view(name));
              },
          .encode = th::callback<&PredictorAdapter::encode>,
          .decode = th::callback<&PredictorAdapter::decode>,
          .generate = th::callback<&PredictorAdapter::generate>,
          .infer = th::callback<&PredictorAdapter::infer>,
          .layout_version = predictor.lineage().layout_version,
          .input_template = th::callback<&PredictorAdapter::write_input_template>,
          .vocab_size =
              [](void* self) {
                return static_cast<PredictorAdapter*>(self)->predictor_->vocabulary().size();
              },
      } {}

std::vector<th_input_part> PredictorAdapter::input_template(int32_t texts) const {
  if (texts != 1 && texts != 2) fail("an input has one text or two, not {}", texts);
  std::vector<th_input_part> parts = predictor_->vocabulary().input_template(texts);
  if (!parts.empty()) return parts;
  const int32_t start = abi_.model->abilities == TH_MODEL_CAUSAL
                            ? th_prompt_start(&abi_, 1, 0)
                            : predictor_->vocabulary().find(TH_TOKEN_BEGIN);
  if (start >= 0) parts.push_back({start, 0});
  parts.insert(parts.end(), {{TH_FIRST_TEXT, 0}, {abi_.end_token, 0}});
  if (texts == 2) parts.insert(parts.end(), {{TH_SECOND_TEXT, 0}, {abi_.end_token, 0}});
  return parts;
}

void PredictorAdapter::write_input_template(int32_t texts, const th_sink* parts) const {
  th::write(parts, input_template(texts));
}

std::vector<Example> PredictorAdapter::checked(std::span<const th_example> given) const {
  if (!predictor_->can_run_on_this_thread()) {
    fail("a model cannot be run from declare, nor from the prepare of a pure task");
  }
  const Mesh& mesh = predictor_->mesh();
  if (CurrentCall::function() == std::string_view("loss") &&
      (mesh.zero == 3 || mesh.pipeline.size() > 1)) {
    fail("under parallel.pipeline or ZeRO-3, the model cannot be run from a task's loss");
  }
  ExampleRules rules = predictor_->example_rules();
  rules.labels_are_tokens = false;
  std::vector<Example> examples;
  for (const th_example& each : given) examples.push_back(checked_example(each, rules));
  return examples;
}

void PredictorAdapter::run_model(th_quantization quantization,
                                 const std::function<void()>& work) const {
  const Model& model = predictor_->model();
  const th_quantization before = model.quantization();
  if (quantization != TH_QUANTIZE_NONE) model.quantize(quantization);
  if (adapters_ == Adapters::kOff) model.use_adapters(false);
  // A task may catch the error and go on.
  th_error* error = th::guard(work);
  if (adapters_ == Adapters::kOff) model.use_adapters(true);
  model.quantize(before);
  th::check(error);
}

void PredictorAdapter::encode(th_string text, uint32_t flags, const th_sink* ids) const {
  th::write(ids, predictor_->vocabulary().encode(th::view(text), flags));
}

void PredictorAdapter::decode(const int32_t* ids, size_t count, uint32_t flags,
                              const th_sink* text) const {
  th::write(text, predictor_->vocabulary().decode({ids, count}, flags));
}

void PredictorAdapter::generate(const th_example* prompts, const uint64_t* keys, size_t count,
                                const th_decoding* decoding,
                                th_error* (*visit)(void*, const th_hypothesis*),
                                void* visitor) const {
  std::vector<Example> examples = checked(th::current_array(prompts, count));
  const th_decoding settings = th::current(*decoding);
  const GenerationConfig config = config_for(settings, predictor_->generation());
  StopStrings stops;
  for (const th_string text : std::span(settings.stop_strings, settings.stop_string_count)) {
    if (stops.texts.emplace_back(th::view(text)).empty()) fail("a stop string is empty");
  }
  std::vector<Hypotheses> found(count);
  Engine engine(*predictor_);
  for (size_t i = 0; i < count; ++i) {
    examples[i].key = keys[i];
    apply_length_limit(config, examples[i]);
    engine.submit({examples[i], settings, &config, stops.condition(predictor_->vocabulary()),
                   [&found, i](Hypotheses hypotheses) { found[i] = std::move(hypotheses); }});
  }
  const Stopwatch stopwatch;
  run_model(settings.quantization, [&] { engine.run(); });
  record(found, stopwatch.seconds());
  for (size_t i = 0; i < count; ++i) {
    for (th::Hypothesis& each : found[i]) {
      drop_begin_tokens(predictor_->vocabulary(), examples[i], each);
      const th_hypothesis hypothesis = view_of(each, i);
      th::check(visit(visitor, &hypothesis));
    }
  }
}

void PredictorAdapter::infer(const th_example* examples, size_t count,
                             th_error* (*visit)(void*, const th_forward*), void* visitor) const {
  if (count == 0) return;
  const Batch batch(checked(th::current_array(examples, count)), {}, predictor_->shares_prefixes());
  std::unique_ptr<ModelOutput> output;
  run_model(TH_QUANTIZE_NONE,
            [&] { output = std::make_unique<ModelOutput>(predictor_->block_runner(), batch); });
  // A loss may go on computing with the model in training while it looks at another's results.
  std::optional<NoGradients> no_gradients;
  if (CurrentCall::function() != std::string_view("loss")) no_gradients.emplace();
  th::check(visit(visitor, output->as_abi()));
}

}  // namespace trainhost
