/* Models and tasks declare their parameters; the host allocates, initialises, saves and binds. */
#ifndef TRAINHOST_PARAMETER_H
#define TRAINHOST_PARAMETER_H

#include "base.h"

#define TH_MAX_RANK 4
#define TH_MAX_SECTIONS 4

typedef int32_t th_role;
enum {
  TH_ROLE_WEIGHT = 0,    /* A matrix, as [outputs, inputs]. */
  TH_ROLE_EMBEDDING = 1, /* A table that is looked up, or the head's. */
  TH_ROLE_BIAS = 2,
  TH_ROLE_GAIN = 3,  /* A norm's scale. */
  TH_ROLE_BUFFER = 4 /* Saved, but never trained. */
};

typedef int32_t th_distribution;
enum {
  TH_INIT_CONSTANT = 0, /* Every element is `init_scale`. */
  TH_INIT_NORMAL = 1,   /* Mean 0, standard deviation `init_scale`. */
  TH_INIT_UNIFORM = 2   /* Within plus or minus `init_scale`. */
};

/* What the first axis runs over, so that a warm start can match its rows. */
typedef int32_t th_rows;
enum { TH_ROWS_PLAIN = 0, TH_ROWS_TOKENS = 1, TH_ROWS_LANGUAGES = 2, TH_ROWS_POSITIONS = 3 };

typedef struct th_parameter {
  uint32_t struct_size;
  /* Dotted, such as "decoder.layers.0.mlp.up.weight". */
  const char* name;
  th_role role;
  size_t rank;
  int64_t shape[TH_MAX_RANK];
  th_distribution init;
  double init_scale;
  th_rows rows;
  /* The model's block that uses it; the head belongs to the last. While another block runs, it may
   * have no memory. To use it in several, declare it for each, tied. */
  int32_t block;
  /* Optional. An earlier parameter that this is another name for. Only that one is saved. */
  const char* tied_to;
  /* Optional. Names, separated by spaces, to try in a warm start that lacks this parameter's. */
  const char* inherits;
  /* Optional, for tensor parallelism (parallel.h). The axis `split_axis` is made of sections of
   * these sizes, such as queries, keys and values, and the tensor that is bound has this rank's
   * part of each. `shape` is the whole one. */
  size_t split_axis;
  int64_t sections[TH_MAX_SECTIONS];
  /* Nonzero if it is not trained, as a weight under an adapter is not. */
  int32_t is_frozen;
} th_parameter;

/* Parameters are bound in the order in which they were added. */
typedef struct th_parameter_sink {
  void* context;
  th_error* (*add)(void* context, const th_parameter* parameter)TH_NODISCARD;
} th_parameter_sink;

#endif
