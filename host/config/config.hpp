// The host's settings as structs. tables.cpp declares the key, default, range and help of each
// member. An optional member is unset, or has a default that depends on the model or the data.
#pragma once

#include <memory>

#include "host/config/document.hpp"
#include "host/config/types.hpp"

namespace trainhost {

// Where a table was written, so that an error can name the file, the line and the key.
class ConfigTable {
 public:
  ConfigTable() = default;
  ConfigTable(std::shared_ptr<const Document> document, std::string key)
      : document_(std::move(document)), key_(std::move(key)) {}

  // "train" or "task.clm".
  const std::string& key() const { return key_; }

  // `complaint` follows the option's key, or the table's if `option` is empty.
  [[noreturn]] void refuse(const std::string& option, std::string_view complaint) const {
    document_->refuse(option.empty() ? key_ : key_ + "." + option, complaint);
  }

 protected:
  const Document& document() const { return *document_; }

 private:
  std::shared_ptr<const Document> document_;
  std::string key_;
};

enum class DeviceChoice { kAuto, kCpu, kCuda };
constexpr const char* choices(DeviceChoice /*any*/) { return "auto|cpu|cuda"; }

struct RunConfig : ConfigTable {
  std::string name;
  fs::path dir;
  int64_t seed;
  DeviceChoice device;
  int32_t threads;
  bool deterministic;
  std::vector<fs::path> plugin_path;
  // Empty for the user's cache folder.
  fs::path cache_dir;
};

struct TokenizerConfig : ConfigTable {
  bool from_init;
  std::optional<fs::path> chat_template;
  // Null if unset.
  Json chat_template_kwargs;
};

struct DataConfig : ConfigTable {
  SplitSource train, valid, test;
  std::optional<std::string> stratify, lang;
  std::optional<int64_t> max_length;

  const SplitSource& source_of(std::string_view split) const {
    if (split == "train") return train;
    return split == "valid" ? valid : test;
  }
};

struct ModelConfig : ConfigTable {
  std::optional<fs::path> init;
  // Null if unset.
  Json language_map, token_map, init_rules;
  std::vector<std::string> freeze;
};

enum class Precision { kFp32, kBf16, kFp16 };
constexpr const char* choices(Precision /*any*/) { return "fp32|bf16|fp16"; }

struct FrozenConfig : ConfigTable {
  fs::path init;
  Precision precision;
};

struct TaskConfig : ConfigTable {
  Blend data;
  Knots blend_temperature;
  std::optional<int64_t> batch_size, batch_tokens;
  std::optional<bool> group_by_length;
  Knots weight;
  int64_t start_step;
  std::optional<int64_t> end_step;
  std::optional<std::vector<std::string>> from, to, langs;
  std::optional<std::vector<LanguagePair>> pairs;
  std::optional<std::vector<std::string>> eval_metrics;
  std::optional<int32_t> eval_beam;
  std::optional<double> eval_length_penalty;
  int32_t eval_samples;
  double eval_temperature;
  std::string eval_prompt;
  std::optional<int64_t> eval_max_examples;
};

struct RunnerConfig : ConfigTable {
  std::optional<std::string> lang;
  int32_t jobs;
  std::optional<bool> tokenized;
};

struct OptimizerConfig : ConfigTable {
  std::optional<double> lr;
  Json lr_scale;
};

enum class ScheduleKind { kConstant, kLinear, kCosine, kInverseSqrt, kWsd };
constexpr const char* choices(ScheduleKind /*any*/) {
  return "constant|linear|cosine|inverse_sqrt|wsd";
}

enum class DecayShape { kLinear, kCosine, kOneMinusSqrt };
constexpr const char* choices(DecayShape /*any*/) { return "linear|cosine|1-sqrt"; }

struct ScheduleConfig : ConfigTable {
  std::optional<ScheduleKind> kind;
  std::optional<int64_t> warmup, decay_start, decay_steps;
  std::optional<double> min_lr;
  DecayShape decay_shape;
};

enum class UpdateMode { kJoint, kPerTask };
constexpr const char* choices(UpdateMode /*any*/) { return "joint|per_task"; }

struct TrainConfig : ConfigTable {
  std::optional<int64_t> steps;
  std::optional<double> tokens, epochs, max_minutes;
  double clip_norm;
  std::optional<int64_t> micro_batch_tokens;
  Precision precision;
  Json precision_rules;
  bool tf32;
  // Activation checkpointing.
  bool recompute;
  bool cuda_graphs;
  bool share_prefixes;
  UpdateMode update;
  // The decay of the exponential moving average (EMA) of the weights.
  double average;
  int64_t log_every;
};

enum class PipelineKind { kOneForwardOneBackward, kAllForwardAllBackward };
constexpr const char* choices(PipelineKind /*any*/) { return "1f1b|afab"; }

struct ParallelConfig : ConfigTable {
  // An axis of this size takes the ranks that the others leave.
  static constexpr int32_t kInferred = -1;

  int32_t data, tensor, pipeline, context;
  int32_t zero, zero_group;
  PipelineKind schedule;
  double bucket_mb;
};

struct EvalConfig : ConfigTable {
  int64_t every;
  std::vector<std::string> best;
  std::optional<int64_t> patience;
  std::optional<std::string> stop_on;
};

// What is unset is left to the model's own generation settings.
struct GenerateConfig : ConfigTable {
  std::optional<double> repetition_penalty{};
  std::optional<int32_t> no_repeat_ngram_size{};
  std::optional<bool> early_stopping{};
  std::optional<double> cache_mb{};
};

struct CheckpointConfig : ConfigTable {
  int64_t every;
  double every_minutes;
  int64_t keep, keep_every;
};

struct HealthConfig : ConfigTable {
  double stall_seconds;
  std::optional<double> give_up_seconds;
  int64_t max_bad_steps;
  bool sanity_checks;
  int64_t replay_every;
  bool layer_norms;
  std::optional<fs::path> kill_file;
  std::vector<int64_t> profile_steps;
};

struct LoggerConfig : ConfigTable {
  std::optional<int64_t> max_queued;
  std::optional<double> wait_seconds;
};

struct MonitorConfig : ConfigTable {
  double every_seconds;
};

// The tables that a config has once. A named table, such as [task.NAME], is bound by the object
// that it configures, with Section::as.
struct Config {
  RunConfig run;
  TokenizerConfig tokenizer;
  ModelConfig model;
  OptimizerConfig optimizer;
  ScheduleConfig schedule;
  TrainConfig train;
  ParallelConfig parallel;
  EvalConfig eval;
  GenerateConfig generate;
  CheckpointConfig checkpoint;
  HealthConfig health;
};

}  // namespace trainhost
