/* A model says how to compute: a chain of blocks from a batch to hidden states, and a head from
 * hidden states to tokens. The host drives the chain.
 *
 * Order of calls: describe, declare, bind, then the rest. */
#ifndef TRAINHOST_MODEL_H
#define TRAINHOST_MODEL_H

#include "batch.h"
#include "parallel.h"
#include "parameter.h"

#define TH_KIND_MODEL "model"

/* The flags of `abilities`: which kinds of batch a model takes. */
enum {
  TH_MODEL_CAUSAL = 1,         /* Causal sequences alone. */
  TH_MODEL_BIDIRECTIONAL = 2,  /* Bidirectional sequences alone. */
  TH_MODEL_ENCODER_DECODER = 4 /* Causal sequences that attend to bidirectional ones. */
};

/* Since 1.1. The flags of `features`. */
enum {
  /* It computes the `shared_prefixes` of a pack once. */
  TH_MODEL_SHARES_PREFIXES = 1,
  /* It can compute in fp32 with a matrix that is only stored as TH_BF16: see `widens_bf16`. */
  TH_MODEL_WIDENS_BF16 = 2,
  /* Its `quantize` takes TH_QUANTIZE_INT8. The host clears the flag on a GPU and under ZeRO-3. */
  TH_MODEL_QUANTIZES = 4,
  /* If it `is_replayable`, it obeys th_pack's `length_bound`, and its `loss` obeys th_head_input's
   * `weights`. The host then pads batches to a few sizes, and replays a pass for all of one size.
   */
  TH_MODEL_REPLAYS_PADDED = 8
};

/* Since 1.1. */
typedef int32_t th_quantization;
enum { TH_QUANTIZE_NONE = 0, TH_QUANTIZE_INT8 = 1 };

typedef struct th_model_info {
  uint32_t struct_size;
  uint32_t abilities;
  /* The context length: positions run from 0 up to this. */
  int32_t context;
  /* The hidden size, also called d_model. */
  int32_t width;
  int32_t block_count;
  /* Optional. Values kept for the backward pass, for each token: it feeds the memory estimate. */
  int64_t activations_per_token;
  /* Nonzero if a training pass can be recorded and replayed, as in a CUDA graph: it depends only on
   * the batch's tensors and offsets, draws nothing at random, and never reads a tensor's values. */
  int32_t is_replayable;
  /* Since 1.1. Optional, valid until `destroy`. See classifier.h. */
  const struct th_classifier_form* classifier;
  /* Since 1.1. Optional. Values in the KV cache for each token. The host budgets memory by it. */
  int64_t cached_per_token;
  /* Since 1.1. */
  uint32_t features;
} th_model_info;

typedef struct th_model_setup {
  uint32_t struct_size;
  int32_t vocab_size;
  /* A language's id is its index here. There may be none. */
  const char* const* languages;
  size_t language_count;
  th_parameter_sink parameters;
  /* Nonzero if there is memory for only a few blocks' weights at a time: keep no copies of them. */
  int32_t is_memory_short;
  /* Since 1.1. Nonzero if the model must compute in fp32 whatever is bound. The host then keeps a
   * frozen matrix as TH_BF16 if that changes none of its values. It has 64 bits so that it
   * lies beyond the padding of 1.0. */
  int64_t widens_bf16;
} th_model_setup;

#define TH_MAX_ACTIVATIONS 8

/* What one block hands to the next. */
typedef struct th_activations {
  th_tensor* tensors[TH_MAX_ACTIVATIONS];
  size_t count;
} th_activations;

/* The tokens of the output pack that the head is asked about. */
typedef struct th_head_input {
  uint32_t struct_size;
  const th_batch* batch;
  th_tensor* hidden; /* [rows, width] */
  th_tensor* labels; /* [rows] of TH_I64, all in the vocabulary; NULL for `logits` */
  /* Since 1.1. NULL, or for `loss`: [rows] of TH_F64, a factor for each row's cross-entropy. Only a
   * model with TH_MODEL_REPLAYS_PADDED gets it. */
  th_tensor* weights;
} th_head_input;

typedef struct th_model {
  uint32_t struct_size;
  /* Needs only the options: tasks read it before the vocabulary is fixed. */
  th_error* (*describe)(void* instance, th_model_info* info);
  th_error* (*declare)(void* instance, const th_model_setup* setup);
  /* The handles stay valid until the next `bind`, or `destroy`. Their values change between calls,
   * and are not there yet. Each is TH_F32, TH_BF16 or TH_F16, as the config asks. */
  th_error* (*bind)(void* instance, th_tensor* const* parameters, size_t count);

  /* A pure function of the batch, the parameters and the inputs; the outputs are owned. Block 0 has
   * no inputs. The last has one output: [tokens of the output pack, width]. */
  th_error* (*forward)(void* instance, int32_t block, const th_batch* batch,
                       const th_activations* inputs, th_activations* outputs);

  /* [rows, vocab_size] */
  th_error* (*logits)(void* instance, const th_head_input* input, th_tensor** logits);

  /* The host derives the next two from `logits`. Offer them to avoid holding all logits at once. */

  /* Optional. Each label's log-probability, as [rows]. */
  th_error* (*log_probs)(void* instance, const th_head_input* input, th_tensor** log_probs);
  /* Optional. `scale` times the summed cross-entropy, as a scalar. The host runs backward from it
   * exactly once, with a gradient of 1, so gradients may be computed in the same pass. */
  th_error* (*loss)(void* instance, const th_head_input* input, double smoothing, double scale,
                    th_tensor** loss);

  /* Optional, for reports of speed. The floating-point operations in the matrix products of a
   * forward and a backward pass over a batch with this many labels, however ranks divide them. */
  th_error* (*count_flops)(void* instance, const th_batch* batch, size_t labels, double* flops);

  /* Since 1.1. All are optional. */

  /* The parameters' values have changed, so copies that the model has made of them are stale. */
  th_error* (*weights_changed)(void* instance);
  /* Until the next call, passes that do not train compute with weights rounded in this way. */
  th_error* (*quantize)(void* instance, th_quantization quantization);
  /* With 0, and until the next call, the model computes without its adapters (adapters.h). */
  th_error* (*use_adapters)(void* instance, int32_t is_on);
} th_model;

#define TH_DECODER "trainhost.decoder/1"

/* A model's optional table for incremental decoding with a KV cache. Without it, the host runs the
 * whole chain again for each token. A row is a sequence that is being generated. After `open`,
 * `advance` and `admit`, the host runs the blocks, then the head. */
typedef struct th_decoder {
  uint32_t struct_size;
  /* Creates the cache, with a row for each prompt; the next `forward` calls are the prefill. No row
   * grows beyond `capacity` tokens. The batch stays valid until `close`. */
  th_error* (*open)(void* instance, const th_batch* prompts, int32_t capacity, void** cache);
  /* Row i becomes the old row parents[i] followed by tokens[i], at the next position and in the
   * same language. An old row may be used many times, or not at all. */
  th_error* (*advance)(void* instance, void* cache, const int32_t* parents, const int32_t* tokens,
                       size_t rows);
  /* As in th_model, for the tokens that are new. The last block gives [rows, width]. */
  th_error* (*forward)(void* instance, void* cache, int32_t block, const th_activations* inputs,
                       th_activations* outputs);
  /* [rows, vocab_size] */
  th_error* (*logits)(void* instance, void* cache, th_tensor* hidden, th_tensor** logits);
  th_error* (*close)(void* instance, void* cache);

  /* Since 1.1. Optional, for continuous batching. As `open`, but adds the rows after those of this
   * cache. The next `forward` calls are the prefill of the new rows alone, and the batch stays
   * valid until they end. Without it, prompts wait until all rows have ended. */
  th_error* (*admit)(void* instance, void* cache, const th_batch* prompts, int32_t capacity);
} th_decoder;

#endif
