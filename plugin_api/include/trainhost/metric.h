/* A metric scores the results of a task's `evaluate` over a whole split. */
#ifndef TRAINHOST_METRIC_H
#define TRAINHOST_METRIC_H

#include "record.h"

#define TH_KIND_METRIC "metric"

typedef struct th_score {
  /* Logged as SPLIT/TASK/name. */
  const char* name;
  int32_t higher_is_better;
} th_score;

typedef struct th_metric {
  uint32_t struct_size;
  /* Static. */
  const th_score* scores;
  size_t score_count;
  /* Sets one value for each score. */
  th_error* (*score)(void* instance, const th_record* results, size_t result_count, double* values);
} th_metric;

#endif
