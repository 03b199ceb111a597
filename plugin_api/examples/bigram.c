/* A model: each token's row of one table holds the logits of the next. From these few functions
 * the host derives the loss, evaluation, generation and checkpoints.
 *
 *   cc -std=c99 -shared -fPIC -I plugin_api/include bigram.c -o bigram.so
 *
 *   [model]
 *   plugin = "bigram.so"
 */
#include <trainhost/trainhost.h>

typedef struct {
  const th_tensors* tensors;
  th_tensor* table;
} model;

static th_error* create(const th_host* host, void** instance) {
  model* self = calloc(1, sizeof(model));
  if (!self) return th_fail(TH_ERROR_FAILED, "out of memory");
  self->tensors = host->extension(host->context, TH_TENSORS);
  *instance = self;
  return NULL;
}

static th_error* destroy(void* instance) {
  free(instance);
  return NULL;
}

static th_error* describe(void* instance, th_model_info* info) {
  (void)instance;
  info->abilities = TH_MODEL_CAUSAL;
  info->context = 64;
  info->width = 1;
  info->block_count = 1;
  return NULL;
}

static th_error* declare(void* instance, const th_model_setup* setup) {
  (void)instance;
  const th_parameter table = {
      .struct_size = sizeof(th_parameter),
      .name = "table",
      .role = TH_ROLE_EMBEDDING,
      .rank = 2,
      .shape = {setup->vocab_size, setup->vocab_size},
  };
  return setup->parameters.add(setup->parameters.context, &table);
}

static th_error* bind(void* instance, th_tensor* const* parameters, size_t count) {
  (void)count;
  ((model*)instance)->table = parameters[0];
  return NULL;
}

/* All that a bigram model remembers is the token itself, so that is its hidden state. */
static th_error* forward(void* instance, int32_t block, const th_batch* batch,
                         const th_activations* inputs, th_activations* outputs) {
  (void)block;
  (void)inputs;
  const model* self = instance;
  const th_argument arguments[] = {
      th_tensor_argument(th_packed_column_named(batch->causal, TH_TOKENS)->tensor),
      th_int_argument(1)};
  outputs->count = 1;
  return self->tensors->call("unsqueeze", arguments, 2, outputs->tensors, 1);
}

static th_error* logits(void* instance, const th_head_input* input, th_tensor** result) {
  const model* self = instance;
  const th_argument hidden = th_tensor_argument(input->hidden);
  th_tensor* tokens = NULL;
  TH_TRY(self->tensors->call("flatten.using_ints", &hidden, 1, &tokens, 1));
  const th_argument arguments[] = {th_tensor_argument(self->table), th_tensor_argument(tokens)};
  th_error* error = self->tensors->call("embedding", arguments, 2, result, 1);
  self->tensors->release(tokens);
  return error;
}

const th_plugin* trainhost_plugin(void) {
  static const th_model functions = {
      .struct_size = sizeof(th_model),
      .describe = describe,
      .declare = declare,
      .bind = bind,
      .forward = forward,
      .logits = logits,
  };
  static const th_plugin plugin = {
      TH_PLUGIN_HEADER,        .kind = TH_KIND_MODEL,
      .name = "bigram",        .summary = "A table of next-token logits",
      .create = create,        .destroy = destroy,
      .functions = &functions,
  };
  return &plugin;
}
