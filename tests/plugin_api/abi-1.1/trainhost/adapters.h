/* A model's optional table for adapters such as LoRA's: parameters that stand for a change to other
 * parameters. With it, a warm start that changes the adapters keeps what they have learnt, and an
 * export averages what a model computes with, not the adapters' factors. */
#ifndef TRAINHOST_ADAPTERS_H
#define TRAINHOST_ADAPTERS_H

#include "huggingface.h"

#define TH_ADAPTERS "trainhost.adapters/1"

/* Since 1.1. `options` is a run's [model] table as a JSON object, and may be another plugin's. */
typedef struct th_adapters {
  uint32_t struct_size;
  /* Says in a few words which adapters the options give, or writes nothing if there are none. A
   * model can go on with stored adapters that have the same description as its own. */
  th_error* (*describe)(th_string options, const th_sink* description);
  /* Makes a whole parameter, with its adapter merged into it, from the parameters that a run with
   * these options stored. Leaves it NULL if it is part of an adapter, or is not stored. */
  th_error* (*read_merged)(th_string options, const char* parameter, const th_weight_source* stored,
                           th_tensor** weight);
} th_adapters;

#endif
