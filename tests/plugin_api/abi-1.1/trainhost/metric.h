/* A metric scores the results of a task's `evaluate` over a whole split. The host makes an instance
 * for each task and direction.
 *
 * A result has the task's columns, and those TH_U8 columns of its record that the task did not
 * give itself, such as the record's unit tests. */
#ifndef TRAINHOST_METRIC_H
#define TRAINHOST_METRIC_H

#include "record.h"
#include "runner.h"

#define TH_KIND_METRIC "metric"

typedef struct th_metric_setup {
  uint32_t struct_size;
  void* context;
  /* The language of the hypotheses, or "". */
  const char* language;
  /* The most beams that a result has: "hypothesis", then "hypothesis.2" and so on. */
  int32_t beams;
  /* The sampled hypotheses that the config allows, which may be 0. */
  int32_t samples;
  /* Announces a score, which is logged as SPLIT/TASK/name. */
  th_error* (*add_score)(void* context, const char* name, int32_t higher_is_better)TH_NODISCARD;
  /* Asks for the sampled hypotheses in each result: "sample", "sample.2" and so on. */
  void (*want_samples)(void* context);
  th_error* (*find_runner)(void* context, th_string language, const th_judge** judge)TH_NODISCARD;
  /* Since 1.1. Nonzero if each call scores one result, as a reward, and not a whole split. */
  int32_t scores_sentences;
} th_metric_setup;

typedef struct th_metric {
  uint32_t struct_size;
  th_error* (*declare)(void* instance, const th_metric_setup* setup);
  /* Sets one value for each score, in the order in which they were announced. */
  th_error* (*score)(void* instance, const th_record* results, size_t result_count, double* values);
} th_metric;

#endif
