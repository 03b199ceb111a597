/* The example bigram with a th_decoder as ABI 1.0 has it, so without `admit`. It fails a call that
 * the ABI does not allow. */
#define trainhost_plugin plain_bigram
#include "../../plugin_api/examples/bigram.c" /* NOLINT(bugprone-suspicious-include) */
#undef trainhost_plugin

enum { MOST_ROWS = 512 };

typedef struct {
  int64_t rows, last_tokens[MOST_ROWS];
  int32_t lengths[MOST_ROWS], capacity;
} cache;

static th_error* open_cache(void* instance, const th_batch* prompts, int32_t capacity,
                            void** made) {
  (void)instance;
  const th_pack* pack = prompts->causal;
  const int32_t* tokens = th_packed_column_named(pack, TH_TOKENS)->data;
  cache* self = calloc(1, sizeof(cache));
  if (!self) return th_fail(TH_ERROR_FAILED, "out of memory");
  self->rows = (int64_t)pack->sequence_count;
  self->capacity = capacity;
  for (int64_t row = 0; row < self->rows; ++row) {
    self->last_tokens[row] = tokens[pack->offsets[row + 1] - 1];
    self->lengths[row] = pack->offsets[row + 1] - pack->offsets[row];
  }
  *made = self;
  return NULL;
}

static th_error* advance(void* instance, void* opened, const int32_t* parents,
                         const int32_t* tokens, size_t rows) {
  (void)instance;
  cache* self = opened;
  const cache before = *self;
  self->rows = (int64_t)rows;
  for (size_t row = 0; row < rows; ++row) {
    if (parents[row] >= before.rows) return th_fail(TH_ERROR_FAILED, "there is no such row");
    self->last_tokens[row] = tokens[row];
    self->lengths[row] = before.lengths[parents[row]] + 1;
    if (self->lengths[row] > self->capacity) return th_fail(TH_ERROR_FAILED, "a row is too long");
  }
  return NULL;
}

static th_error* forward_cached(void* instance, void* opened, int32_t block,
                                const th_activations* inputs, th_activations* outputs) {
  (void)block;
  (void)inputs;
  const cache* self = opened;
  const int64_t shape[] = {self->rows, 1};
  outputs->count = 1;
  return ((model*)instance)->tensors->create(TH_I64, shape, 2, self->last_tokens, outputs->tensors);
}

static th_error* logits_cached(void* instance, void* opened, th_tensor* hidden,
                               th_tensor** result) {
  (void)opened;
  const th_head_input input = {.struct_size = sizeof(th_head_input), .hidden = hidden};
  return logits(instance, &input, result);
}

static th_error* close_cache(void* instance, void* opened) {
  (void)instance;
  free(opened);
  return NULL;
}

static const void* extension(const char* id) {
  static const th_decoder decoder = {.struct_size = sizeof(th_decoder),
                                     .open = open_cache,
                                     .advance = advance,
                                     .forward = forward_cached,
                                     .logits = logits_cached,
                                     .close = close_cache};
  return strcmp(id, TH_DECODER) == 0 ? &decoder : NULL;
}

const th_plugin* trainhost_plugin(void) {
  static th_plugin plugin;
  plugin = *plain_bigram();
  plugin.extension = extension;
  return &plugin;
}
