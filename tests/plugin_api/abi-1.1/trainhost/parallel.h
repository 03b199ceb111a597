/* A model's optional tables for sharing a pass among ranks. Both are drafts.
 *
 * Data and pipeline parallelism and ZeRO need neither, only a true `block` in each parameter.
 *
 * The loss of a step is the sum of the ranks' losses, so a rank holds only its own term of every
 * gradient. The host sums the terms for each parameter that is not split, and the collectives here
 * have their true derivatives. Nothing else is needed for gradients to come out right. */
#ifndef TRAINHOST_PARALLEL_H
#define TRAINHOST_PARALLEL_H

#include "tensor.h"

/* The start of a rank's shard of `count` items. The shard ends where the next rank's starts. */
static inline int64_t th_part_start(int64_t count, int32_t rank, int32_t size) {
  return count * rank / size;
}

/* A process group. All its ranks must make the same calls in the same order, in backward too. It is
 * valid until the model's `destroy` returns. Any thread. */
typedef struct th_group {
  uint32_t struct_size;
  void* context;
  int32_t rank;
  int32_t size;

  /* The next three are differentiable. Parts are shards of the first axis, by th_part_start, and
   * may be empty. */

  /* All-reduce: the sum of all ranks' tensors. */
  th_error* (*sum)(void* context, th_tensor* tensor, th_tensor** sum)TH_NODISCARD;
  /* Reduce-scatter: this rank's part of the sum of all ranks' tensors. */
  th_error* (*sum_part)(void* context, th_tensor* whole, th_tensor** part)TH_NODISCARD;
  /* All-gather: all ranks' parts, joined into `rows` rows. */
  th_error* (*gather)(void* context, th_tensor* part, int64_t rows, th_tensor** whole)TH_NODISCARD;

  /* The next two are not differentiable. */

  /* A ring's send and receive: starts sending a tensor to the next rank, and receiving one with
   * `rows` rows from the previous rank. Leave the tensor unchanged until `receive`. */
  th_error* (*pass_on)(void* context, th_tensor* tensor, int64_t rows)TH_NODISCARD;
  /* Waits for the oldest `pass_on` that has not been received. */
  th_error* (*receive)(void* context, th_tensor** received)TH_NODISCARD;
} th_group;

/* The ranks get the same batch, and each holds a part of the parameters that declare a split. What
 * passes between blocks is up to the model; the last block's output and all results of the head are
 * whole, and the same on every rank. */
#define TH_TENSOR_PARALLEL "trainhost.tensor-parallel/draft-1"

/* The ranks get the same batch, and each computes the tokens that th_batch.holders gives it. */
#define TH_CONTEXT_PARALLEL "trainhost.context-parallel/draft-1"

/* The table for both TH_TENSOR_PARALLEL and TH_CONTEXT_PARALLEL. */
typedef struct th_divisible {
  uint32_t struct_size;
  /* Called before `declare`, if the config asks for this kind of parallelism. It refuses a group
   * whose size does not suit the model. */
  th_error* (*divide)(void* instance, const th_group* group);
} th_divisible;

#endif
