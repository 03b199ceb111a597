/* A task with a differentiable loss of its own: language modelling under the focal loss (Lin et
 * al., 2017), -(1 - p)^gamma log p, which spends less on tokens that the model gets right already.
 * It calls ATen's operators by name, so autograd works and the plugin links nothing.
 *
 *   cc -std=c99 -shared -fPIC -I plugin_api/include focal_loss.c -o focal_loss.so
 *
 *   [task.focal]
 *   plugin = "focal_loss.so"
 *   gamma = 2
 */
#include <trainhost/trainhost.h>

/* The host is all the state that it needs. */
static th_error* create(const th_host* host, void** instance) {
  *instance = (void*)host;
  return NULL;
}

static th_error* declare(void* instance, const th_task_setup* setup, th_task_info* info) {
  (void)instance;
  info->flags = TH_TASK_PURE;
  info->needs = TH_MODEL_CAUSAL;
  info->window = setup->predictor->model->context + 1;
  info->window_overlap = 1;
  return NULL;
}

static th_error* prepare(void* instance, const th_request* request, const th_task_output* output) {
  (void)instance;
  for (size_t i = 0; i < request->record_count; ++i) {
    const th_column* text = th_column_named(&request->records[i], TH_COLUMN_TEXT);
    const int32_t* tokens = text->data;
    const size_t length = text->count - 1;
    const th_column columns[] = {{TH_TOKENS, TH_I32, tokens, length},
                                 {TH_LABELS, TH_I32, tokens + 1, length}};
    const th_sequence sequence = {TH_CAUSAL, {columns, 2}};
    const th_example example = {
        .struct_size = sizeof(th_example), .sequences = &sequence, .sequence_count = 1};
    TH_TRY(output->example(output->context, i, &example));
  }
  return NULL;
}

/* Replaces *x with name(*x), or with name(*x, *other). On an error it leaves NULL. */
static th_error* apply(const th_tensors* tensors, const char* name, th_tensor** x,
                       const th_argument* other) {
  th_tensor* input = *x;
  th_argument arguments[2] = {th_tensor_argument(input)};
  if (other) arguments[1] = *other;
  *x = NULL;
  th_error* error = tensors->call(name, arguments, other ? 2 : 1, x, 1);
  tensors->release(input);
  return error;
}

static th_error* focal_sum(const th_tensors* tensors, th_tensor* log_p, double gamma,
                           th_tensor** x) {
  const th_argument one = th_float_argument(1);
  const th_argument exponent = th_float_argument(gamma);
  const th_argument factor = th_tensor_argument(log_p);
  *x = tensors->retain(log_p);
  TH_TRY(apply(tensors, "exp", x, NULL));
  TH_TRY(apply(tensors, "rsub.Scalar", x, &one));
  TH_TRY(apply(tensors, "pow.Tensor_Scalar", x, &exponent));
  TH_TRY(apply(tensors, "mul.Tensor", x, &factor));
  TH_TRY(apply(tensors, "sum", x, NULL));
  return apply(tensors, "neg", x, NULL);
}

/* A sum, not a mean: the host divides by the whole step's number of labels. */
static th_error* loss(void* instance, const th_forward* forward, th_tensor** result) {
  const th_host* host = instance;
  const th_tensors* tensors = host->extension(host->context, TH_TENSORS);
  th_tensor* log_p = NULL;
  TH_TRY(forward->log_probs(forward->context, &log_p));
  th_error* error = focal_sum(tensors, log_p, host->option(host->context, "gamma")->number, result);
  tensors->release(log_p);
  return error;
}

const th_plugin* trainhost_plugin(void) {
  static const th_option options[] = {{
      .struct_size = sizeof(th_option),
      .name = "gamma",
      .type = TH_OPTION_FLOAT,
      .fallback = "2.0",
      .allowed = "[0, inf)",
      .help = "How much easy tokens are discounted; 0 is plain cross-entropy",
  }};
  static const th_task functions = {
      .struct_size = sizeof(th_task), .declare = declare, .prepare = prepare, .loss = loss};
  static const th_plugin plugin = {
      TH_PLUGIN_HEADER,     .kind = TH_KIND_TASK,
      .name = "focal_loss", .summary = "Language modelling under the focal loss",
      .options = options,   .option_count = 1,
      .create = create,     .functions = &functions,
  };
  return &plugin;
}
