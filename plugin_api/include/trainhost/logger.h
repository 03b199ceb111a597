/* A logger shows or stores what a run reports.
 *
 * Order of calls: start, then any of the others, then finish. */
#ifndef TRAINHOST_LOGGER_H
#define TRAINHOST_LOGGER_H

#include "base.h"

#define TH_KIND_LOGGER "logger"

typedef struct th_fact {
  const char* name;
  const char* value;
} th_fact;

typedef struct th_run {
  uint32_t struct_size;
  const char* name;
  /* The run folder, which exists. */
  const char* folder;
  /* The resolved config, as TOML. */
  th_string config;
  /* A few lines about the run, for a banner. */
  const th_fact* facts;
  size_t fact_count;
  /* The first step that this process may report. Entries from this step on are left over from
   * work that was lost, and will come again: drop them. */
  int64_t first_step;
  int64_t last_step;
} th_run;

typedef struct th_number {
  const char* name;
  /* It may be NaN or infinite. */
  double value;
} th_number;

/* Each step is reported at most once. Names may come and go between steps. */
typedef struct th_report {
  uint32_t struct_size;
  int64_t step;
  /* Seconds of training so far, over all restarts. */
  double time;
  const th_number* numbers;
  size_t number_count;
} th_report;

typedef struct th_progress {
  uint32_t struct_size;
  int64_t step;
  double time;
  /* NaN if the step had none. */
  double loss;
  /* In all so far. */
  int64_t tokens;
} th_progress;

typedef int32_t th_outcome;
enum { TH_DONE = 1, TH_STOPPED = 2, TH_FAILED = 3 };

/* All but `report` are optional. */
typedef struct th_logger {
  uint32_t struct_size;
  th_error* (*start)(void* instance, const th_run* run);
  th_error* (*report)(void* instance, const th_report* report);
  /* Called after every step, so keep it cheap. */
  th_error* (*progress)(void* instance, const th_progress* progress);
  /* Text that the run produced, such as a generated sample. */
  th_error* (*text)(void* instance, int64_t step, const char* name, th_string text);
  /* Called before a checkpoint is written: make what was reported durable. */
  th_error* (*flush)(void* instance);
  th_error* (*finish)(void* instance, th_outcome outcome);
} th_logger;

#endif
