#include "host/config/tables.hpp"

#include <trainhost/trainhost.h>

#include "host/config/keys.hpp"

namespace trainhost {
namespace {

constexpr uint32_t kMutable = TH_OPTION_MUTABLE;
constexpr uint32_t kRequired = TH_OPTION_REQUIRED;
constexpr const char* kAny = nullptr;
constexpr const char* kUnset = nullptr;
constexpr const char* kFromZero = "[0, inf)";
// The upper bounds are far above what any cluster runs, and catch slips of the finger.
constexpr const char* kCountFromZero = "[0, 1e12]";
constexpr const char* kCountFromOne = "[1, 1e12]";
constexpr const char* kBatchTokens = "[1, 5e8]";
constexpr const char* kDuration = "[0, 1e9]";

template <class Struct>
HostKeys<Struct> keys_of();

template <>
HostKeys<RunConfig> keys_of() {
  return {
      {&RunConfig::name, "name", kUnset, "By default the config file's", kAny, kMutable},
      {&RunConfig::dir, "dir", kUnset, "The run folder; by default runs/NAME", kAny, kMutable},
      {&RunConfig::seed, "seed", "1", "The source of all randomness"},
      {&RunConfig::device, "device", "'auto'", "Where to compute; auto takes a GPU if it can", kAny,
       kMutable},
      {&RunConfig::threads, "threads", "0", "For each rank; 0: its share of the allowed cores",
       "[0, 4096]", kMutable},
      {&RunConfig::deterministic, "deterministic", "false",
       "Refuse operators that cannot repeat exactly", kAny, kMutable},
      {&RunConfig::plugin_path, "plugin_path", "[]", "Folders to search for KIND/NAME.so first",
       kAny, kMutable},
      {&RunConfig::cache_dir, "cache_dir", kUnset,
       "The token cache; by default trainhost/tokens in the user's cache folder", kAny, kMutable},
  };
}

template <>
HostKeys<TokenizerConfig> keys_of() {
  return {
      {&TokenizerConfig::from_init, "from_init", kUnset,
       "Keep model.init's tokenizer, whatever else this table says; by default if the table "
       "sets only special_tokens and the chat template"},
      {&TokenizerConfig::chat_template, "chat_template", kUnset,
       "A Jinja file that renders conversations; by default model.init's template, or ChatML"},
      {&TokenizerConfig::chat_template_kwargs, "chat_template_kwargs", kUnset,
       "Its further variables, such as {enable_thinking = false}"},
  };
}

template <>
HostKeys<DataConfig> keys_of() {
  return {
      {&DataConfig::train, "train", kUnset, "A path, glob or list, or a table of them by language"},
      {&DataConfig::valid, "valid", kUnset,
       "Like train; or a share (0.1) or a number of records (2000) to cut off its end"},
      {&DataConfig::test, "test", kUnset, "Like valid"},
      {&DataConfig::stratify, "stratify", kUnset,
       "A column: cuts then take a fair share of each of its values, and not the end; '' is off"},
      {&DataConfig::lang, "lang", kUnset, "The language of files that are given without one"},
      {&DataConfig::max_length, "max_length", kUnset, "Records with more tokens are not trained on",
       kCountFromOne},
  };
}

template <>
HostKeys<ModelConfig> keys_of() {
  return {
      {&ModelConfig::init, "init", kUnset,
       "A run, checkpoint, Hugging Face folder or hf:ORG/NAME to start from", kAny, kMayBeOnHub},
      {&ModelConfig::language_map, "language_map", kUnset, "For init: {new = \"old\"}"},
      {&ModelConfig::token_map, "token_map", kUnset, "For init: {new = \"old\"}"},
      {&ModelConfig::init_rules, "init_rules", kUnset,
       "How new parameters are drawn, as {'GLOB' = {normal = 0.02}}; the longest glob wins"},
      {&ModelConfig::freeze, "freeze", "[]", "Globs of parameters not to train"},
  };
}

template <>
HostKeys<FrozenConfig> keys_of() {
  return {{&FrozenConfig::init, "init", kUnset, "Where it is, as in model.init", kAny,
           kRequired | kMutable | kMayBeOnHub},
          {&FrozenConfig::precision, "precision", "'fp32'", "Of its weights and its computation",
           kAny, kMutable}};
}

template <>
HostKeys<TaskConfig> keys_of() {
  return {
      {&TaskConfig::data, "data", kUnset, "A [data] table's name, a list, or {name = weight}"},
      {&TaskConfig::blend_temperature, "blend_temperature", "1.0",
       "Datasets are drawn by weight (in a list: size) to the power of 1 over this", "(0, inf)",
       kMutable},
      {&TaskConfig::batch_size, "batch_size", kUnset, "Records in a step, for each direction",
       "[1, 4e6]", kMutable},
      {&TaskConfig::batch_tokens, "batch_tokens", kUnset,
       "The most source plus target tokens in those", kBatchTokens, kMutable},
      {&TaskConfig::group_by_length, "group_by_length", kUnset,
       "Batch records of like length; by default with batch_tokens", kAny, kMutable},
      {&TaskConfig::weight, "weight", "1.0", "Of its loss; 0 only evaluates", kFromZero, kMutable},
      {&TaskConfig::start_step, "start_step", "1", "Its first step", kCountFromZero, kMutable},
      {&TaskConfig::end_step, "end_step", kUnset, "Its last step", kCountFromOne, kMutable},
      {&TaskConfig::from, "from", kUnset, "Source languages"},
      {&TaskConfig::to, "to", kUnset, "Target languages"},
      {&TaskConfig::pairs, "pairs", kUnset, "Directions such as \"en-de\""},
      {&TaskConfig::langs, "langs", kUnset, "For a one-language task; by default its data's"},
      {&TaskConfig::eval_metrics, "eval.metrics", kUnset, "By default the task's choice", kAny,
       kMutable},
      {&TaskConfig::eval_beam, "eval.beam", kUnset,
       "The beam's width; by default 1, or a pretrained model's own", "[1, 1024]", kMutable},
      {&TaskConfig::eval_length_penalty, "eval.length_penalty", kUnset,
       "A beam's score is divided by its length to this power; by default 1, or a pretrained "
       "model's own",
       kAny, kMutable},
      {&TaskConfig::eval_samples, "eval.samples", "0",
       "Texts to sample: for each record if a metric such as pass reads them, else to log",
       "[0, 1024]", kMutable},
      {&TaskConfig::eval_temperature, "eval.temperature", "0.8", "Of those samples", "(0, inf)",
       kMutable},
      {&TaskConfig::eval_prompt, "eval.prompt", "''", "What the samples continue", kAny, kMutable},
      {&TaskConfig::eval_max_examples, "eval.max_examples", kUnset,
       "Score only a split's first records", kCountFromZero, kMutable},
  };
}

template <>
HostKeys<RunnerConfig> keys_of() {
  return {
      {&RunnerConfig::lang, "lang", kUnset, "The language that it runs; by default its name"},
      {&RunnerConfig::jobs, "jobs", "0", "Tests to run at once; 0: one for each thread",
       "[0, 4096]"},
      {&RunnerConfig::tokenized, "tokenized", kUnset,
       "Whether candidates are in CodeGen's tokenised form; true with the tokenizer fastbpe"},
  };
}

template <>
HostKeys<OptimizerConfig> keys_of() {
  return {{&OptimizerConfig::lr, "lr", kUnset,
           "The peak learning rate; by default 1e-3, or after model.init one that suits what is "
           "trained",
           kFromZero, kMutable},
          {&OptimizerConfig::lr_scale, "lr_scale", kUnset,
           "Factors for the rates of parameters, as {'GLOB' = 10}; the longest glob wins", kAny,
           kMutable}};
}

template <>
HostKeys<ScheduleConfig> keys_of() {
  return {
      {&ScheduleConfig::kind, "kind", kUnset,
       "How the rate falls after the warm-up; by default constant, or linear after model.init"},
      {&ScheduleConfig::warmup, "warmup", kUnset,
       "Steps of linear warm-up; by default 0, or with a default decay a tenth of the run",
       kCountFromZero},
      {&ScheduleConfig::min_lr, "min_lr", kUnset,
       "The rate that the decay ends at; by default 0, or with a default decay a tenth of "
       "the peak",
       kFromZero},
      {&ScheduleConfig::decay_start, "decay_start", kUnset,
       "The last step at the full rate; by default warmup, for wsd 80% of the run", kCountFromZero},
      {&ScheduleConfig::decay_steps, "decay_steps", kUnset, "By default the rest of the run",
       kCountFromZero},
      {&ScheduleConfig::decay_shape, "decay_shape", "'linear'", "For wsd"},
  };
}

template <>
HostKeys<TrainConfig> keys_of() {
  return {
      {&TrainConfig::steps, "steps", kUnset, "The run's length", kCountFromZero, kMutable},
      {&TrainConfig::tokens, "tokens", kUnset, "Its length in tokens", "[1, 1e17]", kMutable},
      {&TrainConfig::epochs, "epochs", kUnset, "Its length in passes over one task's data",
       "(0, 1e9]", kMutable},
      {&TrainConfig::max_minutes, "max_minutes", kUnset, "Save and exit with 75 after this long",
       "(0, 1e9]", kMutable},
      {&TrainConfig::clip_norm, "clip_norm", "1.0", "0 is off", kFromZero, kMutable},
      {&TrainConfig::micro_batch_tokens, "micro_batch_tokens", kUnset,
       "The most tokens in one pass: it saves memory, and leaves the step as it is", kCountFromOne,
       kMutable},
      {&TrainConfig::share_prefixes, "share_prefixes", "true",
       "Compute a prefix once for neighbouring examples that start with it: it changes only "
       "rounding",
       kAny, kMutable},
      {&TrainConfig::precision, "precision", "'fp32'", "Of the computation; updates are in fp32",
       kAny, kMutable},
      {&TrainConfig::precision_rules, "precision_rules", kUnset,
       "Exceptions, as {'GLOB' = 'fp32'}; the longest glob that fits a parameter wins", kAny,
       kMutable},
      {&TrainConfig::tf32, "tf32", "true", "Let a GPU round the factors of fp32 products", kAny,
       kMutable},
      {&TrainConfig::recompute, "recompute", "false",
       "Keep only each block's inputs, and run it again in the backward pass", kAny, kMutable},
      {&TrainConfig::cuda_graphs, "cuda_graphs", "false",
       "Record passes whose shape repeats, and replay them", kAny, kMutable},
      {&TrainConfig::update, "update", "'joint'",
       "One update a step, or one for each task and direction"},
      {&TrainConfig::average, "average", "0.0",
       "The decay of a moving average of the weights, which is what gets evaluated; 0 is off",
       "[0, 1)"},
      {&TrainConfig::log_every, "log_every", "10", "Steps between lines of the log", kCountFromOne,
       kMutable},
  };
}

template <>
HostKeys<ParallelConfig> keys_of() {
  constexpr const char* kAxis = "[-1, 65536]";
  return {
      {&ParallelConfig::data, "data", kUnset,
       "Ranks that divide a step's examples; by default -1, the rest", kAxis},
      {&ParallelConfig::tensor, "tensor", "1", "Ranks that divide each layer", kAxis},
      {&ParallelConfig::pipeline, "pipeline", "1", "Ranks that divide the layers among them",
       kAxis},
      {&ParallelConfig::context, "context", "1", "Ranks that divide each sequence", kAxis},
      {&ParallelConfig::zero, "zero", "0",
       "Shard the optimizer's state (1), the gradients too (2), the weights too (3)", "[0, 3]"},
      {&ParallelConfig::zero_group, "zero_group", "0",
       "Ranks that share one sharded copy, such as a machine's (HSDP); 0 is all", "[0, 65536]"},
      {&ParallelConfig::schedule, "schedule", "'1f1b'",
       "Of a pipeline: one forward, one backward; or all forward, all backward"},
      {&ParallelConfig::bucket_mb, "bucket_mb", "8.0",
       "Gradients are reduced in buckets of about this size", "[0, 65536]"},
  };
}

template <>
HostKeys<EvalConfig> keys_of() {
  return {
      {&EvalConfig::every, "every", "0", "Steps between evaluations; 0: only at the end",
       kCountFromZero},
      {&EvalConfig::best, "best", "[]", "Full names of metrics whose best checkpoint is kept"},
      {&EvalConfig::patience, "patience", kUnset,
       "End the run after this many evaluations without a better stop_on", kCountFromOne},
      {&EvalConfig::stop_on, "stop_on", kUnset, "By default the first of best"},
  };
}

template <>
HostKeys<GenerateConfig> keys_of() {
  return {
      {&GenerateConfig::repetition_penalty, "repetition_penalty", kUnset,
       "Above 1, makes tokens that have occurred less likely; by default 1, or a pretrained "
       "model's own",
       "(0, 100]"},
      {&GenerateConfig::no_repeat_ngram_size, "no_repeat_ngram_size", kUnset,
       "No run of so many tokens occurs twice; by default 0, which is off, or a pretrained model's "
       "own",
       "[0, 1024]"},
      {&GenerateConfig::early_stopping, "early_stopping", kUnset,
       "End a beam search once as many beams have finished as it is wide"},
      {&GenerateConfig::cache_mb, "cache_mb", kUnset,
       "The most memory for the KV cache; by default 4096 or a quarter of the memory, or what one "
       "prompt needs",
       "(0, 1e9]"},
  };
}

template <>
HostKeys<CheckpointConfig> keys_of() {
  return {
      {&CheckpointConfig::every, "every", "0", "Steps between checkpoints; 0 is off",
       kCountFromZero},
      {&CheckpointConfig::every_minutes, "every_minutes", "30.0", "Minutes between them; 0 is off",
       kDuration},
      {&CheckpointConfig::keep, "keep", "2", "How many of the newest to keep", kCountFromOne},
      {&CheckpointConfig::keep_every, "keep_every", "0", "Also keep multiples of this step",
       kCountFromZero},
  };
}

template <>
HostKeys<HealthConfig> keys_of() {
  return {
      {&HealthConfig::stall_seconds, "stall_seconds", "0.0",
       "After this long without progress, say where the run stands; 0 is off", kDuration},
      {&HealthConfig::give_up_seconds, "give_up_seconds", kUnset,
       "After this long, end it; by default 3 times stall_seconds, and 0 is never", kDuration},
      {&HealthConfig::max_bad_steps, "max_bad_steps", "10",
       "Fail after more than this many non-finite steps in a row", kCountFromZero},
      {&HealthConfig::sanity_checks, "sanity_checks", "false",
       "Check in every step that the ranks agree, and that gradients exist and are finite"},
      {&HealthConfig::replay_every, "replay_every", "0",
       "Compute every such step twice, and fail if a bit differs; 0 is off", kCountFromZero},
      {&HealthConfig::layer_norms, "layer_norms", "false",
       "Log the norms of each layer's weights and gradients"},
      {&HealthConfig::kill_file, "kill_file", kUnset,
       "Once this file exists, save and exit with 0"},
      {&HealthConfig::profile_steps, "profile_steps", "[]",
       "Steps of which to write a Chrome trace", kCountFromOne},
  };
}

template <>
HostKeys<LoggerConfig> keys_of() {
  return {
      {&LoggerConfig::max_queued, "max_queued", kUnset,
       "Reports and texts that may wait for a logger with a queue; by default 10000",
       kCountFromOne},
      {&LoggerConfig::wait_seconds, "wait_seconds", kUnset,
       "How long it may take to catch up when the run ends; by default 20", "[0, 86400]"},
  };
}

template <>
HostKeys<MonitorConfig> keys_of() {
  return {
      {&MonitorConfig::every_seconds, "every_seconds", "10.0", "Between samples", "(0, 86400]"},
  };
}

template <class Struct>
std::vector<th_option> options_in() {
  std::vector<th_option> options;
  for (const HostKey<Struct>& key : keys_of<Struct>()) options.push_back(key.option);
  return options;
}

// A table that configures a plugin starts with the key that names it.
std::vector<th_option> with_plugin(std::vector<th_option> options = {}) {
  options.insert(options.begin(), th::option("plugin", kPluginOption, kUnset,
                                             "A plugin's name, or the path of its .so file"));
  return options;
}

}  // namespace

template <class Struct>
Struct Section::as() const {
  Struct config{static_cast<const ConfigTable&>(*this)};
  for (const auto& [option, assign] : keys_of<Struct>()) {
    if (has(option)) assign(config, (*this)[option]);
  }
  return config;
}

template RunConfig Section::as() const;
template TokenizerConfig Section::as() const;
template DataConfig Section::as() const;
template ModelConfig Section::as() const;
template FrozenConfig Section::as() const;
template TaskConfig Section::as() const;
template RunnerConfig Section::as() const;
template OptimizerConfig Section::as() const;
template ScheduleConfig Section::as() const;
template TrainConfig Section::as() const;
template ParallelConfig Section::as() const;
template EvalConfig Section::as() const;
template GenerateConfig Section::as() const;
template CheckpointConfig Section::as() const;
template HealthConfig Section::as() const;
template LoggerConfig Section::as() const;
template MonitorConfig Section::as() const;

bool TableKind::owns(const std::string& key) const {
  return key == "enabled" || std::ranges::any_of(keys, [&](const th_option& each) {
           return each.name == key || std::string_view(each.name).starts_with(key + ".");
         });
}

const std::vector<TableKind>& table_kinds() {
  constexpr bool kNamed = true;
  static const std::vector<TableKind> kinds{
      {.name = "run", .keys = options_in<RunConfig>()},
      {"tokenizer", !kNamed, TH_KIND_TOKENIZER, "byte", false,
       with_plugin(options_in<TokenizerConfig>())},
      {"data", kNamed, TH_KIND_DATASET, "", false, with_plugin(options_in<DataConfig>())},
      {"model", !kNamed, TH_KIND_MODEL, "", false, with_plugin(options_in<ModelConfig>())},
      {.name = "frozen", .named = true, .keys = options_in<FrozenConfig>()},
      {"task",
       kNamed,
       TH_KIND_TASK,
       "",
       false,
       with_plugin(options_in<TaskConfig>()),
       {"batch_size", "batch_tokens"}},
      {"metric", kNamed, TH_KIND_METRIC, "", true, with_plugin()},
      {"reward", kNamed, TH_KIND_REWARD, "", true, with_plugin()},
      {"runner", kNamed, TH_KIND_RUNNER, "", true, with_plugin(options_in<RunnerConfig>())},
      {"optimizer", !kNamed, TH_KIND_OPTIMIZER, "adamw", false,
       with_plugin(options_in<OptimizerConfig>())},
      {.name = "schedule", .is_mutable = true, .keys = options_in<ScheduleConfig>()},
      {.name = "train",
       .keys = options_in<TrainConfig>(),
       .alternatives = {"steps", "tokens", "epochs"}},
      {.name = "parallel", .is_mutable = true, .keys = options_in<ParallelConfig>()},
      {.name = "eval", .is_mutable = true, .keys = options_in<EvalConfig>()},
      {.name = "generate", .is_mutable = true, .keys = options_in<GenerateConfig>()},
      {.name = "checkpoint", .is_mutable = true, .keys = options_in<CheckpointConfig>()},
      {.name = "health", .is_mutable = true, .keys = options_in<HealthConfig>()},
      {"logger", kNamed, TH_KIND_LOGGER, "", true, with_plugin(options_in<LoggerConfig>())},
      {"monitor", kNamed, TH_KIND_MONITOR, "", true, with_plugin(options_in<MonitorConfig>())},
  };
  return kinds;
}

const TableKind* find_table_kind(std::string_view name) {
  const auto found = std::ranges::find(table_kinds(), name, &TableKind::name);
  return found == table_kinds().end() ? nullptr : &*found;
}

}  // namespace trainhost
