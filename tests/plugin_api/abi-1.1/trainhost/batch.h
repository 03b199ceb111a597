/* Examples as a task makes them, and batches as a model gets them: packed, never padded. */
#ifndef TRAINHOST_BATCH_H
#define TRAINHOST_BATCH_H

#include "record.h"
#include "tensor.h"

/* A sequence's columns have one TH_I32 or TH_F32 element for each token. These are the usual ones;
 * a task and a model may agree on more. */
#define TH_TOKENS "tokens"       /* Required. */
#define TH_LABELS "labels"       /* What to predict at each token. Default: TH_NO_LABEL. */
#define TH_POSITIONS "positions" /* Default: 0, 1, 2, ... */
#define TH_LANGUAGES "languages" /* Language ids. Default: `from` in th_task_output, else 0. */
#define TH_NO_LABEL (-1)

typedef int32_t th_attention;
enum {
  /* A token sees those before it, and the example's last bidirectional sequence before this one. */
  TH_CAUSAL = 0,
  /* A token sees its whole sequence. */
  TH_BIDIRECTIONAL = 1
};

typedef struct th_sequence {
  th_attention attention;
  th_record columns;
} th_sequence;

/* Sequences that stay together: a source and its target, or the two sides of a preference. */
typedef struct th_example {
  uint32_t struct_size;
  const th_sequence* sequences;
  size_t sequence_count;
  /* The step's loss is divided by the sum of its examples' counts. 0 means the number of labels. */
  double count;
  /* For a prompt: the most tokens to add. 0 leaves that to the user and the model's context. */
  int32_t max_tokens;
} th_example;

typedef struct th_packed_column {
  const char* name;
  /* int32_t or float, in CPU memory. */
  const void* data;
  /* The same values as a tensor of TH_I64 or TH_F32, on the run's device. */
  th_tensor* tensor;
} th_packed_column;

/* Packed sequences: concatenated without padding, as for variable-length attention. A pack always
 * has the four usual columns. */
typedef struct th_pack {
  uint32_t struct_size;
  size_t sequence_count;
  /* Sequence i is the tokens from offsets[i] up to offsets[i + 1], as with FlashAttention's
   * cu_seqlens. No sequence is empty. */
  const int32_t* offsets;
  /* For each sequence: its example's index in the batch, and its random key (see random.h). */
  const int32_t* examples;
  const uint64_t* keys;
  const th_packed_column* columns;
  size_t column_count;
  /* `offsets` as TH_I32, on the run's device. */
  th_tensor* offsets_tensor;
  /* Since 1.1. NULL, or for each sequence how many of its first tokens are those of the sequence
   * before it, in every column but the labels. It is less than the sequence's length. Only a model
   * with TH_MODEL_SHARES_PREFIXES gets it, in batches without sources or holders. */
  const int32_t* shared_prefixes;
  /* Since 1.1. If above 0, the pass may be replayed with other values in `offsets_tensor`. The
   * numbers of sequences and of tokens stay, and no sequence is longer than this. Only a model with
   * TH_MODEL_REPLAYS_PADDED gets it. */
  int32_t length_bound;
} th_pack;

static inline const th_packed_column* th_packed_column_named(const th_pack* pack,
                                                             const char* name) {
  for (size_t i = 0; i < pack->column_count; ++i) {
    if (strcmp(pack->columns[i].name, name) == 0) return &pack->columns[i];
  }
  return NULL;
}

/* A micro-batch, from one task and direction. It stays valid until its backward pass has ended. */
typedef struct th_batch {
  uint32_t struct_size;
  size_t example_count;
  /* NULL if there is no such sequence. */
  const th_pack* causal;
  const th_pack* bidirectional;
  /* With both packs: for each causal sequence, the bidirectional one that it attends to. */
  const int32_t* sources;
  /* Nonzero if dropout applies. */
  int32_t training;
  /* The random key for choices that apply to the whole step, such as which layers to drop. */
  uint64_t key;
  /* NULL except in training with context parallelism. Then it gives, for each causal token, the
   * rank that computes it, and the hidden states are only this rank's tokens, in order. A rank may
   * have none. */
  const int32_t* holders;
} th_batch;

/* The pack that the model's hidden states and the labels belong to. */
static inline const th_pack* th_output_pack(const th_batch* batch) {
  return batch->causal ? batch->causal : batch->bidirectional;
}

#endif
