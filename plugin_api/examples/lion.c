/* An optimizer: Lion (Chen et al., 2023), which steps by the sign of a blend of the gradient and
 * its momentum. It works on raw memory; the host allocates and saves the momentum.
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

static th_error* step(void* instance, const th_update* update) {
  const th_host* host = instance;
  const th_tensors* tensors = host->extension(host->context, TH_TENSORS);
  const float beta1 = (float)host->option(host->context, "beta1")->number;
  const float beta2 = (float)host->option(host->context, "beta2")->number;
  const float rate = (float)update->rate;

  for (size_t p = 0; p < update->parameter_count; ++p) {
    const th_trainable* parameter = th_trainable_at(update, p);
    const th_layout layout = tensors->layout(parameter->value);
    if (!layout.data) return th_fail(TH_ERROR_INPUT, "it runs only on the CPU");
    float* value = layout.data;
    float* momentum = tensors->layout(parameter->slots[0]).data;
    const float* gradient = tensors->layout(parameter->gradient).data;
    int64_t count = 1;
    for (size_t axis = 0; axis < layout.rank; ++axis) count *= layout.shape[axis];

    for (int64_t i = 0; i < count; ++i) {
      const float clipped = gradient[i] * (float)update->gradient_scale;
      const float blend = beta1 * momentum[i] + (1 - beta1) * clipped;
      value[i] -= rate * (float)((blend > 0) - (blend < 0));
      momentum[i] = beta2 * momentum[i] + (1 - beta2) * clipped;
    }
  }
  return NULL;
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
