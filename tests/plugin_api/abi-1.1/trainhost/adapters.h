/* A model's optional table for adapters such as LoRA's, whose parameters describe a change to other
 * parameters. With it, a warm start that changes the adapters keeps what they have learnt, and an
 * export averages the merged weights, not the adapters' factors. */
#ifndef TRAINHOST_ADAPTERS_H
#define TRAINHOST_ADAPTERS_H

#include "huggingface.h"

#define TH_ADAPTERS "trainhost.adapters/1"

/* Since 1.1. `options` is a run's [model] table as a JSON object, and may be another plugin's. */
typedef struct th_adapters {
  uint32_t struct_size;
  /* Writes a short description of the adapters that the options give, or nothing if there are none.
   * A model can continue training stored adapters whose description equals its own. */
  th_error* (*describe)(th_string options, const th_sink* description);
  /* Makes a whole parameter, with its adapter merged into it, from the parameters that a run with
   * these options stored. Leaves it NULL if it is part of an adapter, or is not stored. */
  th_error* (*read_merged)(th_string options, const char* parameter, const th_weight_source* stored,
                           th_tensor** weight);
} th_adapters;

#endif
