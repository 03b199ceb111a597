/* Since 1.1. An optional table for a model that stands for a PyTorch module. It brings that
 * module's weights, and gives them back under the module's names. */
#ifndef TRAINHOST_STATE_DICT_H
#define TRAINHOST_STATE_DICT_H

#include "huggingface.h"

#define TH_STATE_DICT "trainhost.state-dict/1"

/* Whether the module's weights have been trained before. */
typedef int32_t th_origin;
enum { TH_ORIGIN_UNKNOWN = 0, TH_ORIGIN_RANDOM = 1, TH_ORIGIN_PRETRAINED = 2 };

typedef struct th_state_dict {
  uint32_t struct_size;
  /* After `declare`. A parameter's values before step 1, whole, as TH_F32 in CPU memory. They take
   * the place of its `init`. */
  th_error* (*read_initial)(void* instance, const char* parameter, th_tensor** weight);
  /* After `bind`, in one process. Writes all that the module's `load_state_dict` needs. */
  th_error* (*write)(void* instance, const th_weight_sink* weights);
  /* Optional. The host chooses the default learning rate by it, and has none if it is unknown. */
  th_error* (*origin)(void* instance, th_origin* origin);
} th_state_dict;

#endif
