/* An optimizer: Lion (Chen et al., 2023), which steps by the sign of a blend of the gradient and
 * its momentum. It calls ATen's operators by name, so it runs on any device. The host allocates and
 * saves the momentum.
 *
 *   cc -std=c99 -shared -fPIC -O2 -I plugin_api/include lion.c -o lion.so
 *
 *   [optimizer]
 *   plugin = "lion.so"
 *   lr = 3e-4
 */
#include <trainhost/trainhost.h>

static th_error* create(const th_host* host, void** instance) {
  *instance = (void*)host;
  return NULL;
}

static th_error* declare(void* instance, const th_parameter* parameter, const th_slot_sink* slots) {
  (void)instance;
  return slots->add(slots->context, "momentum", parameter->shape, parameter->rank);
}

/* Calls an in-place operator of the form name(tensor, other, number). */
static th_error* blend(const th_tensors* tensors, const char* name, th_tensor* tensor,
                       th_tensor* other, double number) {
  const th_argument arguments[] = {th_tensor_argument(tensor), th_tensor_argument(other),
                                   th_float_argument(number)};
  return tensors->call(name, arguments, 3, NULL, 0);
}

static th_error* step_one(const th_host* host, const th_update* update,
                          const th_trainable* parameter) {
  const th_tensors* tensors = host->extension(host->context, TH_TENSORS);
  const double beta1 = host->option(host->context, "beta1")->number;
  const double beta2 = host->option(host->context, "beta2")->number;
  th_tensor* gradient = parameter->gradient;
  th_tensor* momentum = parameter->slots[0];

  /* gradient *= gradient_scale */
  const th_argument scaling[] = {th_tensor_argument(gradient),
                                 th_float_argument(update->gradient_scale)};
  th_error* error = tensors->call("mul_.Scalar", scaling, 2, NULL, 0);

  /* direction = sign(beta1 * momentum + (1 - beta1) * gradient) */
  th_tensor* direction = NULL;
  const th_argument mixing[] = {th_tensor_argument(gradient), th_tensor_argument(momentum),
                                th_float_argument(beta1)};
  if (!error) error = tensors->call("lerp.Scalar", mixing, 3, &direction, 1);
  const th_argument mixed = th_tensor_argument(direction);
  if (!error) error = tensors->call("sign_", &mixed, 1, NULL, 0);

  /* value -= rate * direction, and momentum = beta2 * momentum + (1 - beta2) * gradient */
  if (!error) error = blend(tensors, "sub_.Tensor", parameter->value, direction, update->rate);
  if (!error) error = blend(tensors, "lerp_.Scalar", momentum, gradient, 1 - beta2);
  tensors->release(direction);
  return error;
}

static th_error* step(void* instance, const th_update* update) {
  th_error* error = NULL;
  for (size_t i = 0; !error && i < update->parameter_count; ++i) {
    error = step_one(instance, update, th_trainable_at(update, i));
  }
  return error;
}

const th_plugin* trainhost_plugin(void) {
  static const th_option options[] = {
      {sizeof(th_option), "beta1", TH_OPTION_FLOAT, "0.9", "[0, 1)", 0,
       "Momentum's share of a step"},
      {sizeof(th_option), "beta2", TH_OPTION_FLOAT, "0.99", "[0, 1)", 0, "Momentum's decay"},
  };
  static const th_optimizer functions = {
      .struct_size = sizeof(th_optimizer),
      .flags = TH_OPTIMIZER_ELEMENTWISE,
      .declare = declare,
      .step = step,
  };
  static const th_plugin plugin = {
      TH_PLUGIN_HEADER,   .kind = TH_KIND_OPTIMIZER,
      .name = "lion",     .summary = "Steps by the sign of the momentum",
      .options = options, .option_count = 2,
      .create = create,   .functions = &functions,
  };
  return &plugin;
}
