/* Tensor maths for portable plugins: ATen's operators, called by name through the host. */
#ifndef TRAINHOST_TENSOR_H
#define TRAINHOST_TENSOR_H

#include "base.h"

/* A counted handle to a LibTorch tensor, with its autograd history. */
typedef struct th_tensor th_tensor;

/* From <dlpack/dlpack.h>, which only plugins that use it need. */
struct DLManagedTensorVersioned;

/* The pointers are valid while the tensor lives and is not resized. */
typedef struct th_layout {
  th_dtype dtype;
  size_t rank;
  const int64_t* shape;
  /* The elements if they are contiguous and in CPU memory, else NULL. Autograd sees no write. */
  void* data;
} th_layout;

typedef int32_t th_argument_type;
enum {
  TH_ARGUMENT_NONE = 0,
  TH_ARGUMENT_TENSOR = 1,
  TH_ARGUMENT_BOOL = 2,
  TH_ARGUMENT_INT = 3,
  TH_ARGUMENT_FLOAT = 4,
  TH_ARGUMENT_DTYPE = 5,
  TH_ARGUMENT_STRING = 6,
  TH_ARGUMENT_INTS = 7,
  TH_ARGUMENT_TENSORS = 8
};

typedef struct th_argument {
  th_argument_type type;
  /* The name in the operator's schema, or NULL for the next argument in order. */
  const char* keyword;
  th_tensor* tensor; /* TENSOR */
  int64_t integer;   /* BOOL, INT and DTYPE */
  double number;     /* FLOAT */
  /* STRING (char), INTS (int64_t) and TENSORS (th_tensor*) */
  const void* items;
  size_t item_count;
} th_argument;

static inline th_argument th_tensor_argument(th_tensor* tensor) {
  const th_argument argument = {TH_ARGUMENT_TENSOR, NULL, tensor, 0, 0, NULL, 0};
  return argument;
}

static inline th_argument th_int_argument(int64_t integer) {
  const th_argument argument = {TH_ARGUMENT_INT, NULL, NULL, integer, 0, NULL, 0};
  return argument;
}

static inline th_argument th_float_argument(double number) {
  const th_argument argument = {TH_ARGUMENT_FLOAT, NULL, NULL, 0, number, NULL, 0};
  return argument;
}

/* A custom backward function, as in torch.autograd.Function. Both functions may run on any
 * thread. */
typedef struct th_gradient {
  uint32_t struct_size;
  void* context;
  /* Sets an owned gradient for each input, or leaves it NULL. */
  th_error* (*backward)(void* context, th_tensor* output_gradient, th_tensor** input_gradients);
  /* Optional. Called once, when the graph is freed or `attach_gradient` fails. */
  void (*release)(void* context);
} th_gradient;

#define TH_TENSORS "trainhost.tensors/1"

/* Any thread. Autograd records only on the thread that the host called you on. */
typedef struct th_tensors {
  uint32_t struct_size;

  /* Returns the tensor, with one more owner. */
  th_tensor* (*retain)(th_tensor* tensor);
  /* Releasing NULL does nothing. */
  void (*release)(th_tensor* tensor);
  th_layout (*layout)(th_tensor* tensor);

  /* A tensor on the run's device, with a copy of `data`, or zeros if that is NULL. */
  th_error* (*create)(th_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                      th_tensor** tensor)TH_NODISCARD;

  /* Calls an ATen operator by name and overload, such as "relu" or "add.Tensor". Arguments left out
   * take the schema's defaults. The first `result_count` results come back, lists flattened and
   * numbers as tensors. Operators whose names start with "_" may change with LibTorch. */
  th_error* (*call)(const char* name, const th_argument* arguments, size_t argument_count,
                    th_tensor** results, size_t result_count)TH_NODISCARD;

  /* Returns `value` as an autograd function of `inputs`, whose backward pass is `gradient`. */
  th_error* (*attach_gradient)(th_tensor* value, th_tensor* const* inputs, size_t input_count,
                               const th_gradient* gradient, th_tensor** result)TH_NODISCARD;

  /* Share memory on any device, without autograd history. The receiver calls the deleter. */
  th_error* (*to_dlpack)(th_tensor* tensor, struct DLManagedTensorVersioned** managed)TH_NODISCARD;
  th_error* (*from_dlpack)(struct DLManagedTensorVersioned* managed,
                           th_tensor** tensor)TH_NODISCARD;
} th_tensors;

#endif
