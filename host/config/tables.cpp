#include "host/config/tables.hpp"

#include <trainhost/trainhost.h>

#include <trainhost/plugin.hpp>

namespace trainhost {
namespace {

using th::option;
using Keys = std::vector<th_option>;

constexpr uint32_t kList = TH_OPTION_LIST;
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

constexpr th_option kPlugin =
    option("plugin", kPluginOption, kUnset, "A plugin's name, or the path of its .so file");

Keys run_keys() {
  return {
      option("name", TH_OPTION_STRING, kUnset, "By default the config file's", kAny, kMutable),
      option("dir", TH_OPTION_PATH, kUnset, "The run folder; by default runs/NAME", kAny, kMutable),
      option("seed", TH_OPTION_INT, "1", "The source of all randomness"),
      option("device", TH_OPTION_STRING, "'auto'", "Where to compute; auto takes a GPU if it can",
             "auto|cpu|cuda", kMutable),
      option("threads", TH_OPTION_INT, "0", "For each rank; 0: its share of the allowed cores",
             "[0, 4096]", kMutable),
      option("deterministic", TH_OPTION_BOOL, "false",
             "Refuse operators that cannot repeat exactly", kAny, kMutable),
      option("plugin_path", TH_OPTION_PATH, "[]", "Folders to search for KIND/NAME.so first", kAny,
             kList | kMutable),
      option("cache_dir", TH_OPTION_PATH, kUnset,
             "The token cache; by default trainhost/tokens in the user's cache folder", kAny,
             kMutable),
  };
}

Keys tokenizer_keys() {
  return {
      kPlugin,
      option("from_init", TH_OPTION_BOOL, kUnset,
             "Keep model.init's tokenizer, whatever else this table says; by default if there is "
             "no table"),
  };
}

Keys data_keys() {
  return {
      kPlugin,
      option("train", kFilesOption, kUnset, "A path, glob or list, or a table of them by language"),
      option("valid", kFilesOption, kUnset,
             "Like train; or a share (0.1) or a number of records (2000) to cut off its end"),
      option("test", kFilesOption, kUnset, "Like valid"),
      option("lang", TH_OPTION_STRING, kUnset, "The language of files that are given without one"),
      option("max_length", TH_OPTION_INT, kUnset, "Records with more tokens are not trained on",
             kCountFromOne),
  };
}

Keys model_keys() {
  return {
      kPlugin,
      option("init", TH_OPTION_PATH, kUnset,
             "A run, checkpoint, Hugging Face folder or hf:ORG/NAME to start from", kAny,
             kMayBeOnHub),
      option("language_map", TH_OPTION_TABLE, kUnset, "For init: {new = \"old\"}"),
      option("token_map", TH_OPTION_TABLE, kUnset, "For init: {new = \"old\"}"),
      option("freeze", TH_OPTION_STRING, "[]", "Globs of parameters not to train", kAny, kList),
  };
}

Keys task_keys() {
  return {
      kPlugin,
      option("data", kBlendOption, kUnset, "A [data] table's name, a list, or {name = weight}"),
      option("blend_temperature", TH_OPTION_KNOTS, "1.0",
             "Datasets are drawn by weight (in a list: size) to the power of 1 over this",
             "(0, inf)", kMutable),
      option("batch_size", TH_OPTION_INT, kUnset, "Records in a step, for each direction",
             "[1, 4e6]", kMutable),
      option("batch_tokens", TH_OPTION_INT, kUnset, "The most source plus target tokens in those",
             kBatchTokens, kMutable),
      option("group_by_length", TH_OPTION_BOOL, kUnset,
             "Batch records of like length; by default with batch_tokens", kAny, kMutable),
      option("weight", TH_OPTION_KNOTS, "1.0", "Of its loss; 0 only evaluates", kFromZero,
             kMutable),
      option("start_step", TH_OPTION_INT, "1", "Its first step", kCountFromZero, kMutable),
      option("end_step", TH_OPTION_INT, kUnset, "Its last step", kCountFromOne, kMutable),
      option("from", TH_OPTION_STRING, kUnset, "Source languages", kAny, kList),
      option("to", TH_OPTION_STRING, kUnset, "Target languages", kAny, kList),
      option("pairs", kPairOption, kUnset, "Directions such as \"en-de\"", kAny, kList),
      option("langs", TH_OPTION_STRING, kUnset, "For a one-language task; by default its data's",
             kAny, kList),
      option("eval.metrics", TH_OPTION_STRING, kUnset, "By default the task's choice", kAny,
             kList | kMutable),
      option("eval.beam", TH_OPTION_INT, kUnset,
             "The beam's width; by default 1, or a pretrained model's own", "[1, 1024]", kMutable),
      option("eval.length_penalty", TH_OPTION_FLOAT, kUnset,
             "A beam's score is divided by its length to this power; by default 1, or a pretrained "
             "model's own",
             kAny, kMutable),
      option("eval.samples", TH_OPTION_INT, "0",
             "Texts to sample: for each record if a metric such as pass reads them, else to log",
             "[0, 1024]", kMutable),
      option("eval.temperature", TH_OPTION_FLOAT, "0.8", "Of those samples", "(0, inf)", kMutable),
      option("eval.prompt", TH_OPTION_STRING, "''", "What the samples continue", kAny, kMutable),
      option("eval.max_examples", TH_OPTION_INT, kUnset, "Score only a split's first records",
             kCountFromZero, kMutable),
  };
}

Keys runner_keys() {
  return {
      kPlugin,
      option("lang", TH_OPTION_STRING, kUnset, "The language that it runs; by default its name"),
      option("jobs", TH_OPTION_INT, "0", "Tests to run at once; 0: one for each thread",
             "[0, 4096]"),
  };
}

Keys schedule_keys() {
  return {
      option(
          "kind", TH_OPTION_STRING, kUnset,
          "How the rate falls after the warm-up; by default constant, or linear after model.init",
          "constant|linear|cosine|inverse_sqrt|wsd"),
      option("warmup", TH_OPTION_INT, kUnset,
             "Steps of linear warm-up; by default 0, or with a default decay a tenth of the run",
             kCountFromZero),
      option("min_lr", TH_OPTION_FLOAT, kUnset,
             "The rate that the decay ends at; by default 0, or with a default decay a tenth of "
             "the peak",
             kFromZero),
      option("decay_start", TH_OPTION_INT, kUnset,
             "The last step at the full rate; by default warmup, for wsd 80% of the run",
             kCountFromZero),
      option("decay_steps", TH_OPTION_INT, kUnset, "By default the rest of the run",
             kCountFromZero),
      option("decay_shape", TH_OPTION_STRING, "'linear'", "For wsd", "linear|cosine|1-sqrt"),
  };
}

Keys train_keys() {
  return {
      option("steps", TH_OPTION_INT, kUnset, "The run's length", kCountFromZero, kMutable),
      option("tokens", TH_OPTION_FLOAT, kUnset, "Its length in tokens", "[1, 1e17]", kMutable),
      option("epochs", TH_OPTION_FLOAT, kUnset, "Its length in passes over one task's data",
             "(0, 1e9]", kMutable),
      option("max_minutes", TH_OPTION_FLOAT, kUnset, "Save and exit with 75 after this long",
             "(0, 1e9]", kMutable),
      option("clip_norm", TH_OPTION_FLOAT, "1.0", "0 is off", kFromZero, kMutable),
      option("micro_batch_tokens", TH_OPTION_INT, kUnset,
             "The most tokens in one pass: it saves memory, and leaves the step as it is",
             kCountFromOne, kMutable),
      option("precision", TH_OPTION_STRING, "'fp32'", "Of the computation; updates are in fp32",
             "fp32|bf16|fp16", kMutable),
      option("precision_rules", TH_OPTION_TABLE, kUnset,
             "Exceptions, as {'GLOB' = 'fp32'}; the longest glob that fits a parameter wins", kAny,
             kMutable),
      option("tf32", TH_OPTION_BOOL, "true", "Let a GPU round the factors of fp32 products", kAny,
             kMutable),
      option("recompute", TH_OPTION_BOOL, "false",
             "Keep only each block's inputs, and run it again in the backward pass", kAny,
             kMutable),
      option("cuda_graphs", TH_OPTION_BOOL, "false",
             "Record passes whose shape repeats, and replay them", kAny, kMutable),
      option("update", TH_OPTION_STRING, "'joint'",
             "One update a step, or one for each task and direction", "joint|per_task"),
      option("average", TH_OPTION_FLOAT, "0.0",
             "The decay of a moving average of the weights, which is what gets evaluated; 0 is off",
             "[0, 1)"),
      option("log_every", TH_OPTION_INT, "10", "Steps between lines of the log", kCountFromOne,
             kMutable),
  };
}

Keys parallel_keys() {
  constexpr const char* kAxis = "[-1, 65536]";
  return {
      option("data", TH_OPTION_INT, kUnset,
             "Ranks that divide a step's examples; by default -1, the rest", kAxis),
      option("tensor", TH_OPTION_INT, "1", "Ranks that divide each layer", kAxis),
      option("pipeline", TH_OPTION_INT, "1", "Ranks that divide the layers among them", kAxis),
      option("context", TH_OPTION_INT, "1", "Ranks that divide each sequence", kAxis),
      option("zero", TH_OPTION_INT, "0",
             "Shard the optimizer's state (1), the gradients too (2), the weights too (3)",
             "[0, 3]"),
      option("schedule", TH_OPTION_STRING, "'1f1b'",
             "Of a pipeline: one forward, one backward; or all forward, all backward", "1f1b|afab"),
      option("bucket_mb", TH_OPTION_FLOAT, "8.0",
             "Gradients are reduced in buckets of about this size", "[0, 65536]"),
  };
}

Keys eval_keys() {
  return {
      option("every", TH_OPTION_INT, "0", "Steps between evaluations; 0: only at the end",
             kCountFromZero),
      option("best", TH_OPTION_STRING, "[]", "Full names of metrics whose best checkpoint is kept",
             kAny, kList),
      option("patience", TH_OPTION_INT, kUnset,
             "End the run after this many evaluations without a better stop_on", kCountFromOne),
      option("stop_on", TH_OPTION_STRING, kUnset, "By default the first of best"),
  };
}

Keys checkpoint_keys() {
  return {
      option("every", TH_OPTION_INT, "0", "Steps between checkpoints; 0 is off", kCountFromZero),
      option("every_minutes", TH_OPTION_FLOAT, "30.0", "Minutes between them; 0 is off", kDuration),
      option("keep", TH_OPTION_INT, "2", "How many of the newest to keep", kCountFromOne),
      option("keep_every", TH_OPTION_INT, "0", "Also keep multiples of this step", kCountFromZero),
  };
}

Keys health_keys() {
  return {
      option("stall_seconds", TH_OPTION_FLOAT, "0.0",
             "After this long without progress, say where the run stands; 0 is off", kDuration),
      option("give_up_seconds", TH_OPTION_FLOAT, kUnset,
             "After this long, end it; by default 3 times stall_seconds, and 0 is never",
             kDuration),
      option("max_bad_steps", TH_OPTION_INT, "10",
             "Fail after more than this many non-finite steps in a row", kCountFromZero),
      option("sanity_checks", TH_OPTION_BOOL, "false",
             "Check in every step that the ranks agree, and that gradients exist and are finite"),
      option("replay_every", TH_OPTION_INT, "0",
             "Compute every such step twice, and fail if a bit differs; 0 is off", kCountFromZero),
      option("layer_norms", TH_OPTION_BOOL, "false",
             "Log the norms of each layer's weights and gradients"),
      option("kill_file", TH_OPTION_PATH, kUnset, "Once this file exists, save and exit with 0"),
      option("profile_steps", TH_OPTION_INT, "[]", "Steps of which to write a Chrome trace",
             kCountFromOne, kList),
  };
}

Keys logger_keys() {
  return {
      kPlugin,
      option("max_queued", TH_OPTION_INT, kUnset,
             "Reports and texts that may wait for a logger with a queue; by default 10000",
             kCountFromOne),
      option("wait_seconds", TH_OPTION_FLOAT, kUnset,
             "How long it may take to catch up when the run ends; by default 20", "[0, 86400]"),
  };
}

Keys monitor_keys() {
  return {
      kPlugin,
      option("every_seconds", TH_OPTION_FLOAT, "10.0", "Between samples", "(0, 86400]"),
  };
}

}  // namespace

bool TableKind::owns(const std::string& key) const {
  return key == "enabled" || std::ranges::any_of(keys, [&](const th_option& each) {
           return each.name == key || std::string_view(each.name).starts_with(key + ".");
         });
}

const std::vector<TableKind>& table_kinds() {
  constexpr bool kNamed = true;
  static const std::vector<TableKind> kinds{
      {.name = "run", .keys = run_keys()},
      {"tokenizer", !kNamed, TH_KIND_TOKENIZER, "byte", false, tokenizer_keys()},
      {"data", kNamed, TH_KIND_DATASET, "", false, data_keys()},
      {"model", !kNamed, TH_KIND_MODEL, "", false, model_keys()},
      {.name = "frozen",
       .named = true,
       .keys = {option("init", TH_OPTION_PATH, kUnset, "Where it is, as in model.init", kAny,
                       kRequired | kMutable | kMayBeOnHub)}},
      {"task", kNamed, TH_KIND_TASK, "", false, task_keys(), {"batch_size", "batch_tokens"}},
      {"metric", kNamed, TH_KIND_METRIC, "", true, {kPlugin}},
      {"runner", kNamed, TH_KIND_RUNNER, "", true, runner_keys()},
      {.name = "optimizer",
       .plugin_kind = TH_KIND_OPTIMIZER,
       .default_plugin = "adamw",
       .keys = {kPlugin, option("lr", TH_OPTION_FLOAT, kUnset,
                                "The peak learning rate; by default 1e-3, or after model.init one "
                                "that suits what is trained",
                                kFromZero, kMutable)}},
      {.name = "schedule", .is_mutable = true, .keys = schedule_keys()},
      {.name = "train", .keys = train_keys(), .alternatives = {"steps", "tokens", "epochs"}},
      {.name = "parallel", .is_mutable = true, .keys = parallel_keys()},
      {.name = "eval", .is_mutable = true, .keys = eval_keys()},
      {.name = "checkpoint", .is_mutable = true, .keys = checkpoint_keys()},
      {.name = "health", .is_mutable = true, .keys = health_keys()},
      {"logger", kNamed, TH_KIND_LOGGER, "", true, logger_keys()},
      {"monitor", kNamed, TH_KIND_MONITOR, "", true, monitor_keys()},
  };
  return kinds;
}

const TableKind* find_table_kind(std::string_view name) {
  const auto found = std::ranges::find(table_kinds(), name, &TableKind::name);
  return found == table_kinds().end() ? nullptr : &*found;
}

}  // namespace trainhost
