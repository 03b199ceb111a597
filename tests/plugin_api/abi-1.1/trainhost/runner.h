/* A runner runs a programming language's unit tests on candidate solutions. Tasks and metrics find
 * one by its language. */
#ifndef TRAINHOST_RUNNER_H
#define TRAINHOST_RUNNER_H

#include "base.h"

#define TH_KIND_RUNNER "runner"

/* A dataset gives a record's problem for the language LANG in the TH_U8 column "tests:LANG", which
 * is empty if the record has none. */
#define TH_COLUMN_TESTS_PREFIX "tests:"

typedef int32_t th_verdict;
enum {
  TH_VERDICT_PASSED = 1, /* The tests ran to their end, and all held. */
  TH_VERDICT_FAILED = 2,
  TH_VERDICT_COMPILE_ERROR = 3,
  TH_VERDICT_RUNTIME_ERROR = 4,
  TH_VERDICT_TIMEOUT = 5,
  TH_VERDICT_MEMORY_LIMIT = 6,
  TH_VERDICT_OUTPUT_LIMIT = 7,
  TH_VERDICT_NO_SOLUTION = 8, /* The candidate is blank, or has no function to test. */
  /* Since 1.1. The fault is the problem's: its tests pass a wrong stub, its reference crashes, or
   * its values cannot cross between the candidate and the tests. Do not learn from it. */
  TH_VERDICT_UNJUDGEABLE = 9
};

static inline const char* th_verdict_name(th_verdict verdict) {
  static const char* const names[] = {
      "unknown", "passed",       "failed",       "compile_error", "runtime_error",
      "timeout", "memory_limit", "output_limit", "no_solution",   "unjudgeable"};
  return names[verdict >= TH_VERDICT_PASSED && verdict <= TH_VERDICT_UNJUDGEABLE ? verdict : 0];
}

/* A trial is one candidate solution, with the problem to test it on. */
typedef struct th_trial {
  uint32_t struct_size;
  /* The tests, as the dataset gave them. Only runners look inside. */
  th_string problem;
  /* A whole function, or what continues the problem's prompt. */
  th_string candidate;
} th_trial;

/* A ruling is the result of a trial: a verdict and a message. */
typedef struct th_ruling {
  uint32_t struct_size;
  th_verdict verdict;
  /* A message for people, such as the compiler's error. */
  th_string detail;
} th_ruling;

typedef struct th_ruling_sink {
  uint32_t struct_size;
  void* context;
  /* Called once for each trial, in order. */
  th_error* (*ruling)(void* context, const th_ruling* ruling)TH_NODISCARD;
  /* Checks for cancellation. Call it at least every second. On an error, stop the running tests and
   * return that error. */
  th_error* (*proceed)(void* context)TH_NODISCARD;
} th_ruling_sink;

/* Since 1.1. How candidates are written. Tokenised code is CodeGen's form: one line, with a space
 * between any two tokens. */
typedef int64_t th_code_form;
enum { TH_CODE_UNSTATED = 0, TH_CODE_PLAIN = 1, TH_CODE_TOKENIZED = 2 };

typedef struct th_runner_setup {
  uint32_t struct_size;
  const char* language;
  /* How many trials may run at once. */
  int32_t jobs;

  /* Since 1.1. */
  th_code_form code_form;
} th_runner_setup;

typedef struct th_runner {
  uint32_t struct_size;
  /* Called once, before step 1. It must fail if verdicts could not be trusted, as when a compiler
   * is missing. */
  th_error* (*start)(void* instance, const th_runner_setup* setup);
  /* Runs the trials. Whatever a candidate does is a verdict; only a failure of the runner itself is
   * an error. */
  th_error* (*judge)(void* instance, const th_trial* trials, size_t count,
                     const th_ruling_sink* sink);
} th_runner;

/* A judge is the handle through which a task or a metric calls a runner. It is valid until that
 * plugin's `destroy` returns. Never use it from a pure `prepare`. */
typedef struct th_judge {
  uint32_t struct_size;
  void* context;
  /* Visits one ruling for each trial, in order. */
  th_error* (*judge)(void* context, const th_trial* trials, size_t count,
                     th_error* (*visit)(void* visitor, const th_ruling* ruling),
                     void* visitor)TH_NODISCARD;
} th_judge;

#endif
