/* A reward scores what a model has written, for reinforcement learning. Higher is better. The host
 * makes an instance for each language that a task asks for. */
#ifndef TRAINHOST_REWARD_H
#define TRAINHOST_REWARD_H

#include "metric.h"

/* Since 1.1. */
#define TH_KIND_REWARD "reward"

/* A sample is a record of TH_U8 columns: these, and those of the data's record, such as its unit
 * tests. The text of a completion need not be valid UTF-8. */
#define TH_COLUMN_PROMPT "prompt"
#define TH_COLUMN_COMPLETION "completion"
#define TH_COLUMN_REFERENCE "reference" /* The right answer. Empty if the data has none. */
/* Optional. Each right answer, of which the reference is the first, and a NUL after each. */
#define TH_COLUMN_REFERENCES "references"
#define TH_COLUMN_ROW "row" /* Optional. All the fields of the data's row, as JSON. */

/* A reward as a task uses it, or a metric as a reward does. Valid until the user's `destroy`
 * returns. Call it from the thread that the host called you on, and not from a pure task. */
typedef struct th_scorer {
  uint32_t struct_size;
  void* context;
  /* As in th_reward_info. Never NULL. */
  const char* needs;
  /* As in th_reward. */
  th_error* (*score)(void* context, const th_record* samples, size_t count,
                     double* rewards)TH_NODISCARD;
} th_scorer;

typedef struct th_reward_setup {
  uint32_t struct_size;
  void* context;
  /* The language of the completions, or "". */
  const char* language;
  th_error* (*find_runner)(void* context, th_string language, const th_judge** judge)TH_NODISCARD;
  /* The first score of a metric for each sample alone, negated if lower is better. */
  th_error* (*find_metric)(void* context, th_string name, const th_scorer** metric)TH_NODISCARD;
} th_reward_setup;

typedef struct th_reward_info {
  uint32_t struct_size;
  /* Optional, valid until `destroy`. A column without which it can score nothing. Training data in
   * which that column is always empty is refused. */
  const char* needs;
} th_reward_info;

typedef struct th_reward {
  uint32_t struct_size;
  /* Optional. */
  th_error* (*declare)(void* instance, const th_reward_setup* setup, th_reward_info* info);
  /* Sets each sample's reward: a finite number, or NaN if the reward does not apply to it. A
   * sample's reward must not depend on the other samples, nor on earlier calls. */
  th_error* (*score)(void* instance, const th_record* samples, size_t count, double* rewards);
} th_reward;

#endif
