/* How a task's classifier is exchanged with those of Hugging Face's transformers. */
#ifndef TRAINHOST_CLASSIFIER_H
#define TRAINHOST_CLASSIFIER_H

#include "base.h"

/* Since 1.1. For a task whose parameters "head.weight" and "head.bias" are a linear classifier on
 * the model's hidden states. The host loads them from a model of that class, matching the rows by
 * their labels, and exports them as one. */
#define TH_HUGGINGFACE_HEAD "trainhost.huggingface-head/1"

typedef struct th_huggingface_head {
  uint32_t struct_size;
  /* Static. How the name of transformers' class ends, as in "ForTokenClassification". */
  const char* class_suffix;
  /* After `declare`. Writes each row's label, with a line break after it. */
  th_error* (*labels)(void* instance, const th_sink* labels);
} th_huggingface_head;

#endif
