/* A task says what to learn: it turns records into examples. The host does the batching,
 * accumulation, evaluation and resuming.
 *
 * Order of calls: declare, bind, then the rest; but a pure task may `prepare` before `bind`. */
#ifndef TRAINHOST_TASK_H
#define TRAINHOST_TASK_H

#include "predictor.h"
#include "reward.h"

#define TH_KIND_TASK "task"

/* The host names a record's token columns (TH_I32) by the part that they play, whatever their
 * language, and renames "NAME.SUFFIX" with them. Outside training, "NAME.raw" (TH_U8) holds the
 * untouched text of each, except in windows. Other columns keep their names. */
#define TH_COLUMN_TEXT "text"     /* A record in one language, or a window. */
#define TH_COLUMN_SOURCE "source" /* A pair's two sides. */
#define TH_COLUMN_TARGET "target"
/* Since 1.1. TH_U8, for each token of the text: 0 if predicting it does not count in the loss. In a
 * record that is no window, it has one more element, for the end token. */
#define TH_COLUMN_LOSS_MASK "text.loss_mask"

/* A direction of translation. For text in one language, only `from` is set. Both are "" if the
 * config names no language. */
typedef struct th_direction {
  const char* from;
  const char* to;
} th_direction;

enum {
  /* `prepare` depends only on its request: not on the weights, nor on state that `commit` changes.
   * It is then called ahead of time on another thread, while other calls run. */
  TH_TASK_PURE = 1,
  /* The loss couples a step's examples, so they are never divided into micro-batches. */
  TH_TASK_COUPLED = 2,
  /* The directions that it takes. With neither of these: text in one language. */
  TH_TASK_PAIRS = 4,        /* `from` and `to`, with a source and a target in each record. */
  TH_TASK_SOURCES_ONLY = 8, /* `from` and `to`, with only text in the language `from`. */
  /* Since 1.1. The model trains without dropout, as a loss that compares it with a reference needs.
   */
  TH_TASK_NO_DROPOUT = 16
};

typedef struct th_task_info {
  uint32_t struct_size;
  uint32_t flags;
  /* The TH_MODEL_* abilities that it needs. */
  uint32_t needs;
  /* Above 0: its records are windows of this many tokens over the corpus as one stream. Neighbours
   * share `window_overlap` tokens. In evaluation the last may be shorter. */
  int32_t window;
  int32_t window_overlap;
  /* For the default loss, in training. */
  double label_smoothing;
  /* Optional, static. The metrics that score `evaluate` unless the config names others, separated
   * by spaces. Without any metric, evaluation computes only the loss and the measures. */
  const char* default_metrics;
  /* Since 1.1. Optional, static. The columns of tokens that it reads in records of one language,
   * separated by spaces, and TH_COLUMN_LOSS_MASK if it applies that. The host refuses data with a
   * column that no task reads. NULL stands for all columns but the mask. */
  const char* columns;
  /* Since 1.1. How many updates of the weights a step makes from its examples. 0 means 1. */
  int32_t updates;
  /* Since 1.1. Multiplies the default learning rate after model.init. 0 means 1. */
  double rate_factor;
} th_task_info;

typedef struct th_task_setup {
  uint32_t struct_size;
  void* context;
  /* The model in training. It has no weights yet. */
  const th_predictor* predictor;
  /* What the config asks for: at least one. */
  const th_direction* directions;
  size_t direction_count;
  /* For a task that must scan its data, for example to collect the set of tags. Save what you
   * learn: a trained model is used without its data, and this source is then empty. */
  th_record_source training_data;
  /* The task's own parameters, such as a classifier's. The host puts "task.NAME." before them. */
  th_parameter_sink parameters;
  /* Gives a special token's id, adding it to the vocabulary if it is new. */
  th_error* (*add_token)(void* context, th_string name, int32_t* id)TH_NODISCARD;
  /* Declares a name that `measure` will be called with. A measure is a scalar that the task logs
   * itself. */
  th_error* (*add_measure)(void* context, const char* name, int32_t higher_is_better)TH_NODISCARD;
  /* The read-only model of [frozen.NAME]. */
  th_error* (*find_frozen)(void* context, th_string name, const th_predictor** frozen)TH_NODISCARD;
  /* The runner of a programming language. */
  th_error* (*find_runner)(void* context, th_string language, const th_judge** judge)TH_NODISCARD;
  /* Since 1.1. The tokens in a sequence of text that may be cut anywhere, unless the config says
   * otherwise: the model's context, or less if that would take too much memory. */
  int32_t default_length;
  /* Since 1.1. Nonzero if only `prompt` and `evaluate` will be called, for a user's own inputs. The
   * task should then ask for no model or reward that only its loss needs. */
  int32_t is_inference_only;
  /* Since 1.1. As `find_frozen`. An empty name gives [frozen.reference] if the config has it, and
   * else the model as it was before step 1: if only new adapters train, the model without them. */
  th_error* (*find_reference)(void* context, th_string name,
                              const th_predictor** reference)TH_NODISCARD;
  /* Since 1.1. The reward of [reward.NAME], or else the plugin of that name. `language` is that of
   * the completions, or "". */
  th_error* (*find_reward)(void* context, th_string name, th_string language,
                           const th_scorer** reward)TH_NODISCARD;
  /* Since 1.1. The names of the config's [reward] tables. */
  const char* const* rewards;
  size_t reward_count;
} th_task_setup;

typedef struct th_request {
  uint32_t struct_size;
  /* The step being trained, counted from 1; else the last one trained. */
  int64_t step;
  int32_t training;
  th_direction direction;
  const th_record* records;
  /* For each record, its random key (see random.h). */
  const uint64_t* keys;
  size_t record_count;
  /* For `evaluate`: how the user wants text decoded. */
  const th_decoding* decoding;
} th_request;

/* The host copies what it is given. `record` is an index into the request, and never decreases. */
typedef struct th_task_output {
  uint32_t struct_size;
  void* context;
  /* From `prepare`, any number for each record; from `prompt`, exactly one. */
  th_error* (*example)(void* context, size_t record, const th_example* example)TH_NODISCARD;
  /* From `evaluate`, exactly one for each record. Metrics read the TH_U8 columns "hypothesis" and
   * "reference"; the latter is left out if the record has no answer. If the decoding asks for
   * several hypotheses, the others are "hypothesis.2" and so on. */
  th_error* (*result)(void* context, size_t record, const th_record* result)TH_NODISCARD;
  /* From `prepare`, in training: a change to the task's state. The host passes it to `commit`. */
  th_error* (*change)(void* context, size_t record, th_string change)TH_NODISCARD;
  /* Adds to a mean that is logged as SPLIT/TASK/name. */
  th_error* (*measure)(void* context, const char* name, double sum, double count)TH_NODISCARD;
  /* Text for the loggers to show. Only a step's first few are kept. */
  void (*sample)(void* context, th_string text);
  /* Increments a counter of records that were left out or truncated, named as in "dropped: longer
   * than the context". Start it with "cut: " if only a part of the record is read: `generate` and
   * `predict` then refuse the input, unless the user allows that. */
  void (*tally)(void* context, size_t record, const char* what);
  /* From `prepare`, in training: appends a line of JSON to outputs/TASK.jsonl in the run folder.
   * The line is written once, however often the run resumes. */
  th_error* (*keep)(void* context, size_t record, th_string line)TH_NODISCARD;
  /* Since 1.1. From `prepare`: adds to the divisor of the loss as an example's count does. It
   * stands for examples whose loss is known to be zero, which need not be computed. */
  th_error* (*add_count)(void* context, size_t record, double count)TH_NODISCARD;
  /* Since 1.1. Before a record's examples: says that their loss is only a penalty. A step that has
   * no other examples makes no update. */
  void (*only_regularize)(void* context, size_t record);
} th_task_output;

typedef struct th_task {
  uint32_t struct_size;
  th_error* (*declare)(void* instance, const th_task_setup* setup, th_task_info* info);
  /* Turns records into examples. It only reads the task's state. */
  th_error* (*prepare)(void* instance, const th_request* request, const th_task_output* output);

  /* All the rest are optional. */

  /* Gets the task's own parameters, as in th_model. */
  th_error* (*bind)(void* instance, th_tensor* const* parameters, size_t count);
  /* Applies a step's changes, in the records' order. It is called once in each step of the task. */
  th_error* (*commit)(void* instance, const th_string* changes, size_t count);
  /* The sum over the batch's examples, as a scalar. The default is the labels' cross-entropy. */
  th_error* (*loss)(void* instance, const th_forward* forward, th_tensor** loss);
  /* Gives the model's prediction for each record: for metrics, and for `trainhost predict`. */
  th_error* (*evaluate)(void* instance, const th_request* request, const th_task_output* output);
  /* Gives the example that `trainhost generate` continues for each record's text or source. */
  th_error* (*prompt)(void* instance, const th_request* request, const th_task_output* output);

  /* Since 1.1. Static. TOML with defaults for the [data] tables that the task reads, such as
   * "chat = true". A table that has no such key ignores it. */
  const char* data_defaults;
} th_task;

#endif
