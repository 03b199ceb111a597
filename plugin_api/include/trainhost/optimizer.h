/* An optimizer updates parameters in place. The host allocates and saves its state, and computes
 * the learning rate and the gradient clipping. */
#ifndef TRAINHOST_OPTIMIZER_H
#define TRAINHOST_OPTIMIZER_H

#include "parameter.h"
#include "tensor.h"

#define TH_KIND_OPTIMIZER "optimizer"

enum {
  /* An element's update needs only that element's value, gradient and state, and the parameter's
   * role, and each slot has the parameter's shape. The host may then pass flat shards in place of
   * whole parameters. Without it, tensor parallelism is refused, and under ZeRO one rank gets
   * temporary whole copies of a parameter's value and gradient. */
  TH_OPTIMIZER_ELEMENTWISE = 1,
  /* Since 1.1. It obeys th_update's `device_scale`. On a GPU, the host then queues its step before
   * it has read the gradients' norm, so the GPU never waits for the CPU within an update. */
  TH_OPTIMIZER_QUEUES = 2
};

/* A slot is a tensor of optimizer state for one parameter, such as Adam's exp_avg. */
typedef struct th_slot_sink {
  void* context;
  /* Asks for a tensor of state: TH_F32, and zero at first. */
  th_error* (*add)(void* context, const char* name, const int64_t* shape, size_t rank)TH_NODISCARD;
} th_slot_sink;

/* All its tensors are contiguous TH_F32, on the run's device. */
typedef struct th_trainable {
  uint32_t struct_size;
  const char* name;
  th_role role;
  th_tensor* value;
  /* Not yet scaled. The optimizer may overwrite it. */
  th_tensor* gradient;
  th_tensor* const* slots;
  size_t slot_count;
  /* How often this parameter has been updated, this time included. */
  int64_t updates;
  /* Since 1.1. NULL except with `device_scale`: the TH_BF16 or TH_F16 copy of `value` that the
   * model computes with, if there is one. */
  th_tensor* copy;
} th_trainable;

typedef struct th_update {
  uint32_t struct_size;
  /* Only the parameters that got a gradient in this step. */
  const th_trainable* parameters;
  size_t parameter_count;
  /* The learning rate, times these parameters' optimizer.lr_scale. */
  double rate;
  /* Multiply each gradient by this. It includes the factor of gradient clipping. */
  double gradient_scale;
  /* Since 1.1. NULL, or a TH_F32 scalar on the device that takes the place of `gradient_scale`. The
   * step must not read it on the CPU. If it is NaN, the update is skipped, and no value or slot may
   * change. Either way, the step must zero each gradient, and leave each `copy` equal to its value.
   */
  th_tensor* device_scale;
} th_update;

/* Indexes `parameters`, whose elements may be larger in a newer host. */
static inline const th_trainable* th_trainable_at(const th_update* update, size_t index) {
  const char* first = (const char*)update->parameters;
  return (const th_trainable*)(first + index * update->parameters->struct_size);
}

typedef struct th_optimizer {
  uint32_t struct_size;
  uint32_t flags;
  /* Optional. Called once for each trainable parameter. */
  th_error* (*declare)(void* instance, const th_parameter* parameter, const th_slot_sink* slots);
  /* Autograd is off. It gets the parameters that this rank updates, which may be none. With
   * optimizer.lr_scale, an update calls it once for each factor; a plugin that has `save` is then
   * refused. */
  th_error* (*step)(void* instance, const th_update* update);
  /* Since 1.1. Optional. The default learning rates after a warm start: for all of a model's
   * weights, and for adapters. With 0, the host takes those that suit AdamW. */
  double fine_tuning_rate;
  double adapter_rate;
} th_optimizer;

#endif
