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

/* Since 1.1. For a model that has TH_ADAPTERS and TH_HUGGINGFACE_MODEL: LoRA as Hugging Face's peft
 * stores it. `base` is the config.json of the model that an adapter is for. Modules have the names
 * that they have in transformers, and their factors are MODULE.lora_A.weight and
 * MODULE.lora_B.weight, which `read_weight` then finds among the base's tensors. */
#define TH_PEFT "trainhost.peft/1"

typedef struct th_peft {
  uint32_t struct_size;
  /* `adapter` is an adapter_config.json of plain LoRA, with "modules" added: those that have
   * factors. Writes a JSON object with the "options" that give these adapters, and the "others"
   * among the modules, which can have none here. The host merges their factors. */
  th_error* (*read_config)(th_string base, th_string adapter, const th_sink* result);
  /* After `bind`, in one process. `changed` gives the parameters that differ from the base's, and
   * NULL for the rest. Writes those and the factors, and the keys of adapter_config.json that
   * describe them. */
  th_error* (*write)(void* instance, th_string base, const th_weight_source* changed,
                     const th_sink* adapter, const th_weight_sink* weights);
} th_peft;

#endif
