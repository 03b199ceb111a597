/* A logger shows or stores what a run reports.
 *
 * Order of calls: start, then any of the others, then finish.
 *
 * Unless its flags say otherwise, a logger runs only on rank 0, on a thread of its own, behind a
 * bounded queue. It may block and it may fail: that costs a warning, and when the queue is full the
 * oldest reports and texts. After a failed `start` it gets no more calls but `destroy`. If it is
 * behind, a checkpoint gets the state that it last saved, and the process may end without it. */
#ifndef TRAINHOST_LOGGER_H
#define TRAINHOST_LOGGER_H

#include "base.h"

#define TH_KIND_LOGGER "logger"

/* A line of the start-up banner, such as the device or the number of parameters. */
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
  /* Hexadecimal digits that stay the same when the run resumes. A branch or a fresh start gets
   * others. Name a remote run after them. */
  const char* id;
  /* `config` as a JSON object. */
  th_string config_json;
  /* For TH_LOGGER_TENSOR_RANKS: this tensor-parallel rank, and the number of such ranks. */
  int32_t tensor_rank;
  int32_t tensor_ranks;
} th_run;

/* A scalar metric, such as "train/loss". */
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
  /* When it was made, in seconds since 1970. */
  double unix_time;
  /* The number of reports that are queued behind this one. While it is above 0, it pays to send in
   * batches. */
  size_t backlog;
} th_report;

typedef struct th_progress {
  uint32_t struct_size;
  int64_t step;
  double time;
  /* NaN if the step had none. */
  double loss;
  /* The number of tokens trained on so far. */
  int64_t tokens;
} th_progress;

typedef int32_t th_outcome;
enum { TH_DONE = 1, TH_STOPPED = 2, TH_FAILED = 3 };

enum {
  /* The logger is called on the training thread, so it misses nothing, and its errors end the run.
   * Use it for the run's own record, on a local disk. */
  TH_LOGGER_SYNCHRONOUS = 1,
  /* A queued call that fails, except with TH_ERROR_INPUT, is retried with back-off while later
   * calls wait. Use it for a service that may be down for a while. */
  TH_LOGGER_RETRY = 2,
  /* It also runs on rank 0's tensor-parallel peers, where it is neither flushed nor saved. */
  TH_LOGGER_TENSOR_RANKS = 4
};

/* All but `report` are optional. */
typedef struct th_logger {
  uint32_t struct_size;
  th_error* (*start)(void* instance, const th_run* run);
  th_error* (*report)(void* instance, const th_report* report);
  /* Called after every step, so keep it cheap. A queue holds only the newest. */
  th_error* (*progress)(void* instance, const th_progress* progress);
  /* Text that the run produced, such as a generated sample. */
  th_error* (*text)(void* instance, int64_t step, const char* name, th_string text);
  /* Called before a checkpoint is written: make what was reported durable. */
  th_error* (*flush)(void* instance);
  th_error* (*finish)(void* instance, th_outcome outcome);
  uint32_t flags;
} th_logger;

#endif
