/* Since 1.1. Classifiers as Hugging Face's transformers has them. A task owns a classifier's
 * parameters and labels, a model knows the classifiers of its family, and the host carries them in
 * and out. */
#ifndef TRAINHOST_CLASSIFIER_H
#define TRAINHOST_CLASSIFIER_H

#include "base.h"

/* The kinds of classifier, by how the name of transformers' class ends. */
#define TH_SEQUENCE_CLASSIFIER "ForSequenceClassification"
#define TH_TOKEN_CLASSIFIER "ForTokenClassification"

/* An optional column of a sequence: each token's type, as in th_input_part. Default: 0. */
#define TH_TOKEN_TYPES "types"

/* A name for `find_token`: the token with which transformers pads a pretrained model's inputs. */
#define TH_TOKEN_PADDING "<padding token>"

typedef int32_t th_dense_layer;
enum { TH_DENSE_NONE = 0, TH_DENSE_TANH = 1, TH_DENSE_RELU = 2 };

/* The layers between one hidden state and a sequence's logits, in their order. */
typedef struct th_classifier_form {
  uint32_t struct_size;
  /* Nonzero if dropout also comes before the dense layer. */
  int32_t drops_input;
  /* A square linear layer with a bias, and then this activation. */
  th_dense_layer dense;
  /* The rate of dropout before the output layer. */
  double dropout;
  /* Nonzero if the output layer has a bias. */
  int32_t has_bias;
} th_classifier_form;

/* For a task with a classifier. Its output layer is the parameters "head.weight" and "head.bias",
 * and its dense layer is "dense.weight" and "dense.bias". The host loads them from a classifier of
 * the same kind, matching the rows by their labels, and exports them as one.
 *
 * Labels are a JSON object with "id2label" and perhaps "problem_type", as in a config.json. */
#define TH_HUGGINGFACE_HEAD "trainhost.huggingface-head/1"

typedef struct th_huggingface_head {
  uint32_t struct_size;
  /* Static. */
  const char* kind;
  /* Optional. Before `declare`, gets the labels of the classifier that the run starts from. */
  th_error* (*inherit_labels)(void* instance, th_string labels);
  /* After `declare`. It may add "max_length", the tokens to which it cuts an input. */
  th_error* (*labels)(void* instance, const th_sink* labels);
} th_huggingface_head;

/* For a model that has TH_HUGGINGFACE_MODEL. A classifier's parameter is called by its kind, a dot
 * and the task's name for it, both here and in that table's `read_weight`. A config is what that
 * table's `write` gave. */
#define TH_HUGGINGFACE_CLASSIFIERS "trainhost.huggingface-classifiers/1"

typedef struct th_huggingface_classifiers {
  uint32_t struct_size;
  /* Writes the name of transformers' class, or nothing if the family has none of this kind. */
  th_error* (*class_name)(th_string config, const char* kind, const th_sink* name);
  /* Writes what that class calls one of its parameters, or a tensor that `write` gave. It writes
   * nothing for a tensor that the class lacks, such as the head for tokens. */
  th_error* (*tensor_name)(th_string config, const char* kind, const char* tensor,
                           const th_sink* name);
} th_huggingface_classifiers;

#endif
